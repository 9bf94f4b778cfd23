/*
 * In a recording of only some tasks or CPUs, a span's true end may have gone unrecorded, and the
 * end that follows its begin is then that of a later span. This tells when that cannot be.
 */
#pragma once

#include "analysis/spans/sightings.h"
#include "event/scope.h"

/* All zeroes is a start. */
struct scope_check {
	bool wants_names; /* keep the sightings for a recording of everything too */
	const struct stream *stream;
	struct scope scope;
	struct sightings sightings;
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

/* Call the first before each event is paired, and the second after. */
static inline void scope_check_enter(struct scope_check *check, const struct stream *stream)
{
	if (UNLIKELY(stream != check->stream))
		scope_check_start(check, stream);
}

static inline void scope_check_observe(struct scope_check *check,
				       const struct resolved_event *resolved)
{
	if (check->wants_names || !check->scope.all_cpus)
		sightings_observe(&check->sightings, resolved);
}

/* Whether an earlier end would have been recorded. */
bool scope_check_pair(const struct scope_check *check, const struct pair *pair);

/* The same for a span that a thread begins and ends itself. */
static inline bool scope_check_thread(const struct scope_check *check, int32_t tid, uint64_t start)
{
	return check->scope.all_cpus || sightings_show_stay(&check->sightings, tid, start);
}

void scope_check_free(struct scope_check *check);
