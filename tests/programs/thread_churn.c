/*
 * Keeps as many threads as the argument says, while relays of others start each other and end.
 * When standard input gives a line, every thread calls getppid() once, and the number is printed.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { RELAYS = 8 };

static pthread_attr_t small_and_detached;
static pthread_barrier_t go, done;
static atomic_bool told;

static void start(void *(*run)(void *))
{
	pthread_t thread;

	if (pthread_create(&thread, &small_and_detached, run, NULL) != 0)
		abort();
}

static void *stay(void *unused)
{
	pthread_barrier_wait(&go);
	getppid();
	pthread_barrier_wait(&done);
	return unused;
}

static void *relay(void *unused)
{
	if (told)
		return stay(unused);
	usleep(3000);
	start(relay);
	return unused;
}

int main(int argc, char **argv)
{
	unsigned count = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : 1;

	pthread_attr_init(&small_and_detached);
	pthread_attr_setstacksize(&small_and_detached, 256 << 10);
	pthread_attr_setdetachstate(&small_and_detached, PTHREAD_CREATE_DETACHED);
	pthread_barrier_init(&go, NULL, count + RELAYS + 1);
	pthread_barrier_init(&done, NULL, count + RELAYS + 1);
	for (unsigned i = 0; i < count + RELAYS; i++)
		start(i < count ? stay : relay);
	puts("ready");
	fflush(stdout);
	getchar();
	told = 1;
	stay(NULL);
	printf("%u\n", count + RELAYS + 1);
	return 0;
}
