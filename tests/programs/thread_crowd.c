/*
 * Starts as many threads as the argument says, each from one of a few starters, and replaces them
 * one by one for as long as it runs. When standard input gives a line, every thread that is there
 * calls getppid() once, and the number is printed.
 */
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { STARTERS = 2 };

static pthread_attr_t small;
static atomic_bool told;
static atomic_uint calls;
static size_t share;

struct member {
	pthread_t thread;
	sem_t leave;
};

static void *stay(void *member)
{
	sem_wait(&((struct member *)member)->leave);
	if (told) {
		getppid();
		calls++;
	}
	return NULL;
}

static void dismiss(struct member *member)
{
	sem_post(&member->leave);
	pthread_join(member->thread, NULL);
}

static void *start_and_replace(void *unused)
{
	struct member *members = calloc(share, sizeof(*members));
	size_t started = 0;

	for (; !told || started < share; started++) {
		struct member *member = &members[started % share];

		if (started >= share)
			dismiss(member);
		sem_init(&member->leave, 0, 0);
		if (pthread_create(&member->thread, &small, stay, member) != 0)
			abort();
		usleep(200);
	}
	for (size_t i = 0; i < share; i++)
		dismiss(&members[i]);
	free(members);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t starters[STARTERS];

	share = (argc > 1 ? strtoul(argv[1], NULL, 10) : 0) / STARTERS + 1;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	for (int i = 0; i < STARTERS; i++)
		pthread_create(&starters[i], NULL, start_and_replace, NULL);
	puts("ready");
	fflush(stdout);
	getchar();
	told = 1;
	for (int i = 0; i < STARTERS; i++)
		pthread_join(starters[i], NULL);
	printf("%u\n", calls);
	return 0;
}
