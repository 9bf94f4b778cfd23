/*
 * The kernel starts each new task's period afresh, so a task that is shorter has no sample. While
 * such tasks matter, a faster twin of the event runs too. Its samples stand for the first moments
 * of each new task, in place of the event's own, and the rest of them are dropped: older tasks keep
 * their rate and their large stack copies.
 */
#pragma once

#include "base/map.h"
#include "record/capture/counters.h"

/* Set the first part, and zero the rest. */
struct young_tasks {
	const struct counter_set *counters;
	const struct event_list *events;

	bool is_fast;
	struct map samples_left; /* by tid */
	uint64_t
		missed_ns; /* what the usual rate misses of the tasks that ended since the review */
	uint64_t last_needed;
};

/* Takes any record of the side band. */
void young_tasks_note_record(struct young_tasks *young, struct bytes record);

/* Whether a sample of the event or of its twin is the one that counts. */
bool young_tasks_keep_sample(struct young_tasks *young, const struct counter *counter,
			     uint32_t tid);

/* A thread has ended after that much time on the CPU. */
void young_tasks_note_exit(struct young_tasks *young, uint32_t tid, uint64_t cpu_ns);

bool young_tasks_want_review(const struct young_tasks *young);

/* Starts or stops the twins. `cpu_ns` is what all threads have used since the last review. */
void young_tasks_review(struct young_tasks *young, uint64_t cpu_ns);

void young_tasks_free(struct young_tasks *young);
