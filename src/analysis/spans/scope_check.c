#include "analysis/spans/scope_check.h"

#define SWITCH_EVENT "sched:sched_switch"

enum role {
	ROLE_UNKNOWN,
	ROLE_OWN,
	ROLE_SWITCH_OUT,
	ROLE_FOREIGN, /* it is recorded for the task that it is about, whoever fires it */
};

bool scope_event_is_foreign(const char *name)
{
	return MATCHES_ANY(starts_with, name, "sched:sched_wak", "sched:sched_stat");
}

static enum role role_of(struct scope_check *check, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;

	if (event->type == EVENT_SWITCH)
		return event->context_switch.out ? ROLE_SWITCH_OUT : ROLE_OWN;
	if (event->type != EVENT_SAMPLE)
		return ROLE_FOREIGN;
	uint8_t *role = vec_slot(&check->roles, resolved->kind);
	const char *name = event->desc->name;

	if (*role != ROLE_UNKNOWN)
		return *role;
	if (scope_event_is_foreign(name))
		return *role = ROLE_FOREIGN;
	return *role = streq(name, SWITCH_EVENT) ? ROLE_SWITCH_OUT : ROLE_OWN;
}

void scope_check_observe(struct scope_check *check, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;

	if ((check->scope.all_cpus && !check->wants_names) || event->tid <= 0)
		return;
	union map_value *slot = map_slot(&check->by_tid, (uint32_t)event->tid);

	if (event->type == EVENT_EXIT) {
		free(slot->pointer);
		map_remove(&check->by_tid, (uint32_t)event->tid);
		return;
	}
	if (!slot->pointer)
		slot->pointer = NEW(struct sighting);
	struct sighting *thread = slot->pointer;
	enum role role = role_of(check, resolved);

	thread->pid = event->pid;
	thread->comm = resolved->comm;
	if (role == ROLE_FOREIGN || event->time == TIME_UNKNOWN)
		return;
	thread->last_event = event->time;
	if (role == ROLE_SWITCH_OUT)
		thread->last_switch_out = event->time;
}

bool scope_check_thread(const struct scope_check *check, int32_t tid, uint64_t since)
{
	const struct sighting *thread = scope_check_find(check, tid);

	/* Each CPU has an idle task of its own. */
	return check->scope.all_cpus || tid == 0 ||
	       (check->knows_switches && thread && thread->last_switch_out < since);
}

void scope_check_start(struct scope_check *check, const struct stream *stream)
{
	check->stream = stream;
	check->scope = scope_of(stream->recording);
	scope_check_free(check);
	check->knows_switches = false;
	vec_each(desc, &stream->recording->events)
		check->knows_switches |=
			(*desc)->reports_switches ||
			(streq((*desc)->name, SWITCH_EVENT) && (*desc)->period == 1);
}

void scope_check_carry(struct scope_check *check, struct compaction *compaction)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&check->by_tid, entry));) {
		struct sighting *thread = entry->value.pointer;

		thread->comm = compaction_carry_name(compaction, thread->comm);
	}
}

void scope_check_free(struct scope_check *check)
{
	map_free_with_values(&check->by_tid);
	vec_free(&check->roles);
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
	const struct sighting *task = scope_check_find(check, pair->task);

	return check->scope.all_cpus && check->knows_switches && task && task->last_event &&
	       task->last_event <= pair->start &&
	       (streq(pair->end_name, SWITCH_EVENT) ||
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
