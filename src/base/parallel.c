#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/alloc.h"

struct shared_work {
	void (*work)(void *context, size_t index);
	void *context;
	size_t count;
	atomic_size_t next;
};

unsigned parallel_default_jobs(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) == 0 ? (unsigned)CPU_COUNT(&allowed)
								    : 1;
}

unsigned parallel_threads(unsigned jobs)
{
	return jobs > 1 ? MIN(jobs, parallel_default_jobs() + 2) : 1;
}

static void *take_work(void *argument)
{
	struct shared_work *shared = argument;

	for (size_t index; (index = atomic_fetch_add(&shared->next, 1)) < shared->count;)
		shared->work(shared->context, index);
	return NULL;
}

void parallel_for(unsigned jobs, size_t count, void (*work)(void *context, size_t index),
		  void *context)
{
	struct shared_work shared = {.work = work, .context = context, .count = count};
	size_t wanted = MIN(parallel_threads(jobs), count), started = 0;
	SCOPED_FREE pthread_t *threads = xcalloc(wanted, sizeof(*threads));

	/* The caller is one of the workers, so a thread that cannot start only costs time. */
	while (started + 1 < wanted &&
	       pthread_create(&threads[started], NULL, take_work, &shared) == 0)
		started++;
	take_work(&shared);
	while (started)
		pthread_join(threads[--started], NULL);
}
