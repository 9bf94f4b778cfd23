/*
 * Two processes that wake each other 50,000 times. The second prints its pid and its schedstat's
 * nanoseconds on a CPU and waiting for one. Two arguments give each its CPU.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void play(const char *cpu, int from, int to)
{
	cpu_set_t set = {0};
	char ball;

	if (cpu) {
		CPU_SET(strtoul(cpu, NULL, 10), &set);
		if (sched_setaffinity(0, sizeof(set), &set) != 0)
			exit(1);
	}
	for (int i = 0; i < 50000; i++)
		if (read(from, &ball, 1) != 1 || write(to, &ball, 1) != 1)
			exit(1);
}

int main(int argc, char **argv)
{
	int there[2], back[2];
	char line[100], *at = line;

	if (pipe(there) != 0 || pipe(back) != 0 || write(there[1], "", 1) != 1)
		return 1;
	if (fork() != 0) {
		play(argc == 3 ? argv[1] : NULL, back[0], there[1]);
		return wait(NULL) < 0;
	}
	play(argc == 3 ? argv[2] : NULL, there[0], back[1]);
	FILE *schedstat = fopen("/proc/self/schedstat", "r");

	if (!schedstat || !fgets(line, sizeof(line), schedstat))
		return 1;
	long running = strtol(at, &at, 10);

	printf("%d %ld %ld\n", getpid(), running, strtol(at, NULL, 10));
	return 0;
}
