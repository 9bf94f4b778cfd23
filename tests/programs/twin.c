/*
 * One of several programs with one build id: -DNAME and -DINNER name its functions, and
 * -DSTEP changes its code.
 */
#include <stdlib.h>

#ifndef STEP
#define STEP 3
#endif

static inline __attribute__((always_inline)) void INNER(unsigned long rounds)
{
	for (unsigned long i = 0, x = 1; i < rounds; i++) {
		x = x * STEP + 1;
		__asm__ volatile("" : "+r"(x));
	}
}

__attribute__((noinline)) void NAME(unsigned long rounds)
{
	INNER(rounds);
}

/* The argument is in millions of rounds. */
int main(int argc, char **argv)
{
	NAME(1000000 * strtoul(argc > 1 ? argv[1] : "60", NULL, 10));
	__asm__ volatile("");
	return 0;
}
