// Spins in a goroutine: runtime.goexit, main.worker, main.middle, main.leaf.
package main

var sink int

//go:noinline
func leaf() {
	for i := 0; i < 100000000; i++ {
		sink += i
	}
}

//go:noinline
func middle() { leaf() }

var done = make(chan bool)

//go:noinline
func worker() {
	middle()
	done <- true
}

func main() {
	go worker()
	<-done
}
