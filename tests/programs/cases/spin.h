/* What the programs with known stacks share. */
#pragma once

#define KEEP __attribute__((noinline))

/* About a tenth of a second. */
#ifndef WORK
#define WORK 100000000UL
#endif

/* Placed after a call, so that the call is not turned into a jump. */
#define AFTER() __asm__ volatile("" ::: "memory")

/* Burns CPU in the function that uses it: no call, no memory traffic. */
#define SPIN(count)                                              \
	do {                                                     \
		unsigned long value_ = 1;                        \
		for (unsigned long i_ = 0; i_ < (count); i_++) { \
			value_ = value_ * 3 + 1;                 \
			__asm__ volatile("" : "+r"(value_));     \
		}                                                \
	} while (0)
