.PHONY: demo

demo: all
	$(CC) -O2 -g demo/primes.c -o build/primes
	build/sonde record -g -o build/demo.data -- build/primes
	build/sonde report --stdio --no-children --percent-limit 3 -i build/demo.data
