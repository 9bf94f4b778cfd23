/*
 * Kernel locks: how often each was taken and waited for, and for how long. It reads lockdep's
 * events, and the contention events that ordinary kernels have.
 */
#pragma once

#include "analysis/spans/lock_filter.h"
#include "analysis/spans/span.h"

enum lock_key {
	LOCK_BY_LOCK = 1 << 0, /* lockdep's class; or else the lock's symbol or address */
	LOCK_BY_ADDRESS = 1 << 1,
	LOCK_BY_CALLER = 1 << 2,
	LOCK_BY_THREAD = 1 << 3,
};

/* What a row stands for. Only `type` and the members of its table's keys are set. */
struct lock_site {
	const char *type; /* such as "mutex"; NULL for lockdep's events, which do not say */
	const char *lock;
	uint64_t address;
	uint32_t caller; /* a function; NO_ID without a call chain */
	uint32_t comm;
	int32_t tid;
	uint32_t stream;
};

enum lock_phase {
	PHASE_WAIT,
	PHASE_HOLD,
	PHASE_WAIT_AND_HOLD, /* where the recording does not tell the two apart */
	PHASE_COUNT,
};

/* Of whole pairs only. */
struct lock_times {
	uint64_t count, total, min, max;
};

struct lock_row {
	struct lock_site site;
	uint64_t acquired, contended; /* each sample counts as its period */
	struct lock_times times[PHASE_COUNT];
	uint64_t incomplete; /* waits and holds without a begin or an end, or across a gap */
	bool knows_acquired, knows_contended;
};

struct lock_table {
	unsigned keys; /* enum lock_key; the user sets it */
	struct intern sites;
	VEC(struct lock_row) rows;
};

void lock_table_free(struct lock_table *table);

/*
 * Fills each of the tables with what `choice` and `filter` choose; the session must not filter, or
 * ends go missing. `skipped` are patterns of functions that are no callers. All arguments are
 * borrowed.
 */
struct locks *locks_new(const struct session *session, struct span_choice *choice,
			const struct lock_filter *filter, const string_list *skipped,
			struct lock_table *tables, size_t table_count);

/* The tables' strings go with it. */
void locks_free(struct locks *locks);

struct pairing *locks_pairing(struct locks *locks);

/* Completes a plan whose rules have only the two contention events. */
void locks_plan(struct span_plan *plan, uint64_t min_latency);

/* Takes every event of the session. */
void locks_feed(struct locks *locks, const struct resolved_event *resolved);

/* Counts what is still open, and appends a sentence for each thing that the tables cannot tell. */
void locks_finish(struct locks *locks, string_list *notes);

/* Whether a filter's type stands for any. */
bool locks_know_type(const char *name);

/* Whether "system:name" is one of the events that this module reads. */
bool locks_read_event(const char *name);
