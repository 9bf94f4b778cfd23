/*
 * Two processes that wake each other 50,000 times. The second prints its pid and its schedstat's
 * nanoseconds on a CPU and waiting for one.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void play(int from, int to)
{
	char ball;

	for (int i = 0; i < 50000; i++)
		if (read(from, &ball, 1) != 1 || write(to, &ball, 1) != 1)
			exit(1);
}

int main(void)
{
	int there[2], back[2];
	char line[100], *at = line;

	if (pipe(there) != 0 || pipe(back) != 0 || write(there[1], "", 1) != 1)
		return 1;
	if (fork() != 0) {
		play(back[0], there[1]);
		return wait(NULL) < 0;
	}
	play(there[0], back[1]);
	FILE *schedstat = fopen("/proc/self/schedstat", "r");

	if (!schedstat || !fgets(line, sizeof(line), schedstat))
		return 1;
	long running = strtol(at, &at, 10);

	printf("%d %ld %ld\n", getpid(), running, strtol(at, NULL, 10));
	return 0;
}
