#include "record/perf/leavers.h"

/* A process has an address space to take down, which took it time to fill. A thread has not. */
#define THREAD_WEIGHT 0.125

void leavers_add(struct leavers *leavers, struct task_id task, uint64_t cpu_ns)
{
	vec_push(&leavers->tasks,
		 (struct leaver){task, ((double)cpu_ns + 1) *
					       (task.pid == task.tid ? 1 : THREAD_WEIGHT)});
	leavers->cpu_ns += cpu_ns;
}

void leavers_charge(struct leavers *leavers, uint64_t cpu_ns, leaver_charge_fn *charge,
		    void *context)
{
	struct leaver *tasks = leavers->tasks.items;
	size_t count = leavers->tasks.count, old = leavers->old_count,
	       first = old < count ? old : 0;
	double weight = 0;

	for (size_t i = first; i < count; i++)
		weight += tasks[i].weight;
	for (size_t i = first; cpu_ns && i < count; i++)
		charge(context, tasks[i].task,
		       (uint64_t)((double)cpu_ns * tasks[i].weight / weight));
	for (size_t i = old; i < count; i++)
		tasks[i - old] = tasks[i];
	leavers->old_count = leavers->tasks.count = count - old;
	leavers->cpu_ns = 0;
}
