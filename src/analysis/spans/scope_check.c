#include "analysis/spans/scope_check.h"

void scope_check_start(struct scope_check *check, const struct stream *stream)
{
	check->stream = stream;
	check->scope = scope_of(stream->recording);
	sightings_start(&check->sightings, stream->recording);
}

void scope_check_free(struct scope_check *check)
{
	sightings_free(&check->sightings);
}

/* Nothing takes a CPU from an interrupt's handler, so its entry and exit are recorded together. */
static bool is_one_interrupt(const struct pair *pair)
{
	return pair->begin.in_interrupt && pair->end.in_interrupt &&
	       pair->begin.cpu == pair->end.cpu && pair->begin.tid == pair->end.tid &&
	       ends_with(pair->end_name, "_exit");
}

/*
 * Other tasks wake a task and switch to it. Had one done so unseen, the task would have run, and
 * if it is recorded, its switch away would show that.
 */
static bool has_not_run(const struct scope_check *check, const struct pair *pair)
{
	const struct sighting *task = sightings_find(&check->sightings, pair->task);

	return check->scope.all_cpus && check->sightings.knows_switches && task &&
	       task->last_event && task->last_event <= pair->start &&
	       (streq(pair->end_name, "sched:sched_switch") ||
		starts_with(pair->end_name, "sched:sched_wak"));
}

bool scope_check_pair(const struct scope_check *check, const struct pair *pair)
{
	const struct firing *begin = &pair->begin, *end = &pair->end;
	const struct scope *scope = &check->scope;

	if ((pair->is_by_cpu && scope->all_tasks) || is_one_interrupt(pair))
		return true;
	if (pair->is_by_task && pair->task != end->tid)
		return has_not_run(check, pair);
	if (pair->is_by_task)
		return scope->all_cpus ||
		       (begin->tid == end->tid && scope_check_thread(check, end->tid, pair->start));
	/* An interrupt comes in whichever task runs: that one has no part in the end. */
	if (end->in_interrupt)
		return false;
	if (begin->tid == end->tid)
		return scope_check_thread(check, end->tid, pair->start);
	/* What a program's own code hands from thread to thread stays in its process. */
	return scope->all_cpus && scope->all_threads && begin->pid == end->pid &&
	       (pair->is_by_process || (begin->in_user_code && end->in_user_code));
}
