// main.main;main.outer;main.leaf, or with an argument below main.worker, in a goroutine.
package main

import "os"

var result int
var done = make(chan bool)

//go:noinline
func leaf() int {
	value := 1
	for i := 0; i < 100000000; i++ {
		value = value*3 + 1
	}
	return value
}

//go:noinline
func outer() int { return leaf() + 1 }

//go:noinline
func worker() { done <- outer() > 0 }

func main() {
	if len(os.Args) > 1 {
		go worker()
		<-done
	} else {
		result = outer()
	}
}
