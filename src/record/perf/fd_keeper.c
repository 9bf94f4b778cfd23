#include "record/perf/fd_keeper.h"

#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "record/host/host.h"

struct fd_keeper {
	pthread_t thread;
	pthread_barrier_t meeting;   /* met before and after each piece of work */
	void (*work)(void *context); /* NULL to stop */
	void *context;
	const number_list *fds;
	bool has_own_table;
};

static void *keep(void *context)
{
	struct fd_keeper *keeper = context;

	keeper->has_own_table = unshare(CLONE_FILES) == 0;
	/* A copy of a pipe's end, for one, would keep its reader from ever seeing the end. */
	if (keeper->has_own_table)
		close_all_but(STDERR_FILENO + 1, keeper->fds->items, keeper->fds->count);
	for (;;) {
		pthread_barrier_wait(&keeper->meeting);
		pthread_barrier_wait(&keeper->meeting);
		if (!keeper->work)
			return NULL;
		keeper->work(keeper->context);
	}
}

static void free_keeper(struct fd_keeper *keeper)
{
	pthread_barrier_destroy(&keeper->meeting);
	free(keeper);
}

struct fd_keeper *fd_keeper_start(const number_list *fds)
{
	struct fd_keeper *keeper = NEW(struct fd_keeper);

	keeper->fds = fds;
	pthread_barrier_init(&keeper->meeting, NULL, 2);
	if (pthread_create(&keeper->thread, NULL, keep, keeper) != 0) {
		free_keeper(keeper);
		return NULL;
	}
	pthread_barrier_wait(&keeper->meeting);
	if (keeper->has_own_table)
		return keeper;
	fd_keeper_stop(keeper);
	return NULL;
}

void fd_keeper_run(struct fd_keeper *keeper, void (*work)(void *context), void *context)
{
	keeper->work = work;
	keeper->context = context;
	pthread_barrier_wait(&keeper->meeting);
	pthread_barrier_wait(&keeper->meeting);
}

void fd_keeper_stop(struct fd_keeper *keeper)
{
	keeper->work = NULL;
	pthread_barrier_wait(&keeper->meeting);
	pthread_join(keeper->thread, NULL);
	free_keeper(keeper);
}
