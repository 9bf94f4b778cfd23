// Spends its time where Go's runtime changes stacks.
package main

/*
static __attribute__((noinline)) void c_spin(void) { for (volatile int i = 0; i < 100000; i++); }
*/
import "C"
import (
	"os"
	"runtime"
	"time"
)

//go:noinline
func dumps(buffer []byte) { runtime.Stack(buffer, false) }

//go:noinline
func crosses() { C.c_spin() }

//go:noinline
func grows(depth int) int {
	var pad [64]int
	if depth > 0 {
		pad[depth%64] = grows(depth - 1)
	}
	return pad[0]
}

func main() {
	buffer, done := make([]byte, 4096), make(chan int)
	for start := time.Now(); time.Since(start) < 150*time.Millisecond; {
		switch os.Args[1] {
		case "systemstack":
			dumps(buffer)
		case "cgo":
			crosses()
		case "morestack":
			go func() { done <- grows(2000) }()
			<-done
		case "mcall":
			runtime.Gosched()
		}
	}
}
