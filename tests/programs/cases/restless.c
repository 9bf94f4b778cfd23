/*
 * Spends its time where frames change: in short functions, a realigned frame, the PLT, the vdso,
 * system calls and signal handlers. An argument makes it run, and wait for signals, that many times
 * as long.
 */
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "spin.h"

#define USE(value) __asm__ volatile("" ::"r"(value) : "memory")

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

KEEP void realigned(long size)
{
	_Alignas(64) int numbers[8] = {5, 3, 7, 1, 8, 2, 6, 4};
	char *text = alloca(size);

	qsort(numbers, 8, sizeof(*numbers), compare);
	snprintf(text, size, "%d", numbers[0]);
	USE(text);
}

KEEP void fidget(long round)
{
	struct timespec now;

	for (long i = 0; i < 40; i++)
		USE(labs(i));
	realigned(32 + round % 64);
	clock_gettime(CLOCK_MONOTONIC, &now);
	USE(getppid());
}

KEEP void on_alarm(int signal)
{
	for (long i = 0; i < 100; i++)
		fidget(signal);
}

int main(int argc, char **argv)
{
	long slowness = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	struct timeval every = {0, 5000 * slowness};

	sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){every, every}, NULL);
	for (long round = 0; round % 256 || clock() < slowness * CLOCKS_PER_SEC / 2; round++)
		fidget(round);
	return 0;
}
