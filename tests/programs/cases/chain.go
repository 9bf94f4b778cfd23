// main.main;main.outer;main.leaf
package main

var result int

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

func main() { result = outer() }
