/* main;ask_time;clock_gettime;(vdso), and main;call_through_plt;labs@plt. */
#include <stdlib.h>
#include <time.h>

#include "spin.h"

KEEP void ask_time(void)
{
	struct timespec now;

	for (unsigned long i = 0; i < WORK / 50; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

KEEP void call_through_plt(void)
{
	for (long i = 0; i < (long)WORK / 2; i++)
		__asm__ volatile("" ::"r"(labs(i)));
}

int main(void)
{
	ask_time();
	call_through_plt();
	return 0;
}
