/* The first thread ends at once. Another waits for input, and then runs the arguments. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static void *run(void *command)
{
	getchar();
	execv(*(char **)command, command);
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc > 1)
		pthread_create(&thread, NULL, run, argv + 1);
	pthread_exit(NULL);
}
