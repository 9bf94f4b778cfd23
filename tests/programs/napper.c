/*
 * A thread that sleeps for good in hibernate(), and one that takes turns: 10 ms on the CPU in
 * compute(), and 30 ms asleep in wait_for_reply(). The argument gives the number of turns. At the
 * end it prints, by its own clocks, the microseconds that it spent in each, and in all.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static long microseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

KEEP static void compute(void)
{
	long end = microseconds(CLOCK_THREAD_CPUTIME_ID) + 10000;

	while (microseconds(CLOCK_THREAD_CPUTIME_ID) < end)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

KEEP static long wait_for_reply(void)
{
	long start = microseconds(CLOCK_MONOTONIC);

	usleep(30000);
	return microseconds(CLOCK_MONOTONIC) - start;
}

KEEP static void *hibernate(void *unused)
{
	pause();
	__asm__ volatile("" ::: "memory");
	return unused;
}

int main(int argc, char **argv)
{
	long turns = argc > 1 ? strtol(argv[1], NULL, 10) : 10, waited = 0;
	pthread_t sleeper;

	pthread_create(&sleeper, NULL, hibernate, NULL);
	usleep(20000);
	puts("ready");
	fflush(stdout);
	long start = microseconds(CLOCK_MONOTONIC);

	for (long i = 0; i < turns; i++) {
		compute();
		waited += wait_for_reply();
	}
	printf("%ld %ld %ld\n", turns * 10000, waited, microseconds(CLOCK_MONOTONIC) - start);
	return 0;
}
