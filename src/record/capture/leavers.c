#include "record/capture/leavers.h"

/* Against a thread, a process has an address space to take down. */
enum { PROCESS_WEIGHT = 8 };

void leavers_add(struct leavers *leavers, struct task_id task, uint64_t cpu_ns)
{
	vec_push(&leavers->tasks, task);
	leavers->cpu_ns += cpu_ns;
}

static uint64_t weight_of(struct task_id task)
{
	return task.pid == task.tid ? PROCESS_WEIGHT : 1;
}

void leavers_charge(struct leavers *leavers, uint64_t cpu_ns, leaver_charge_fn *charge,
		    void *context)
{
	struct task_id *tasks = leavers->tasks.items;
	size_t count = leavers->tasks.count, old = leavers->old_count,
	       first = old < count ? old : 0;
	uint64_t weight = 0;

	for (size_t i = first; i < count; i++)
		weight += weight_of(tasks[i]);
	for (size_t i = first; cpu_ns && i < count; i++)
		charge(context, tasks[i], cpu_ns * weight_of(tasks[i]) / weight);
	for (size_t i = old; i < count; i++)
		tasks[i - old] = tasks[i];
	leavers->old_count = leavers->tasks.count = count - old;
	leavers->cpu_ns = 0;
}
