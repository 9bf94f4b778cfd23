/*
 * The kernel starts each new task's period afresh, so a task that is shorter has no sample. It also
 * swaps a parent's counters with its child's at a switch, so a parent that forks more often has
 * none either. While forks matter, a faster twin of the event runs too. Its samples stand for the
 * moments of both after each fork, in place of the event's own, and the rest of them are dropped:
 * other tasks keep their rate and their large stack copies.
 */
#pragma once

#include "base/map.h"
#include "record/perf/counters.h"

/* Set the first part, and zero the rest. */
struct young_tasks {
	const struct counter_set *counters;
	const struct event_list *events;

	bool is_fast;
	struct map samples_left; /* by tid */
	uint64_t forks;          /* since the last review */
	uint64_t last_needed;
};

/* Takes any record of the side band. */
void young_tasks_note_record(struct young_tasks *young, struct bytes record);

/* Whether a sample of the event or of its twin is the one that counts. */
bool young_tasks_keep_sample(struct young_tasks *young, const struct counter *counter,
			     uint32_t tid);

/* For a thread that has ended, once its last samples are drained. */
void young_tasks_forget(struct young_tasks *young, uint32_t tid);

bool young_tasks_want_review(const struct young_tasks *young);

/* Starts or stops the twins. `cpu_ns` is what all threads have used since the last review. */
void young_tasks_review(struct young_tasks *young, uint64_t cpu_ns);
