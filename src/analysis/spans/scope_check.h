/*
 * In a recording of only some tasks or CPUs, a span's true end may have gone unrecorded, and the
 * end that follows its begin is then that of a later span. This tells when that cannot be.
 */
#pragma once

#include "event/scope.h"
#include "run/compaction.h"

/* What a recording has shown of a living thread so far. */
struct sighting {
	int32_t pid;
	uint32_t comm; /* an id in session.names */

	/* Of the events that it fired itself, which show that it is recorded; or 0. */
	uint64_t last_event;
	uint64_t last_switch_out;
};

/* All zeroes is a start. */
struct scope_check {
	bool wants_names; /* keep the sightings for a recording of everything too */
	const struct stream *stream;
	struct scope scope;
	struct map by_tid;
	VEC(uint8_t) roles;  /* by kind of event */
	bool knows_switches; /* the recording has each switch away from a recorded thread */
};

/* Where an event fired. */
struct firing {
	int32_t cpu, pid, tid;
	bool in_user_code, in_interrupt;
};

struct pair {
	struct firing begin, end;
	uint64_t start;
	const char *end_name;

	/* What the key holds. `task` is the one that it names. */
	bool is_by_task, is_by_process, is_by_cpu;
	int32_t task;
};

void scope_check_start(struct scope_check *check, const struct stream *stream);

/* Call it after each event is paired. */
void scope_check_observe(struct scope_check *check, const struct resolved_event *resolved);

/* NULL for a thread that has not been seen. */
static inline const struct sighting *scope_check_find(const struct scope_check *check, int32_t tid)
{
	return map_get(&check->by_tid, (uint32_t)tid);
}

/* Whether an earlier end would have been recorded. */
bool scope_check_pair(const struct scope_check *check, const struct pair *pair);

/* The same for a span that a thread begins and ends itself. */
bool scope_check_thread(const struct scope_check *check, int32_t tid, uint64_t since);

/* Whether the kernel records it for the task that it is about, whoever fires it. */
bool scope_event_is_foreign(const char *name);

void scope_check_carry(struct scope_check *check, struct compaction *compaction);
void scope_check_free(struct scope_check *check);
