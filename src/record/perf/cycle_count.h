/*
 * What CPU time amounts to in cycles, for a recording that samples those. Where the kernel's may
 * not be counted, its time has as many for each nanosecond as the user's.
 */
#pragma once

#include "record/perf/counters.h"

/* Set the first part, and zero the rest. */
struct cycle_count {
	const struct counter_set *counters;
	const struct event_list *events;

	uint64_t cycles, system_ns; /* that have been taken */
};

/* False while there is too little user time, which the kernel knows only to a tick, for a rate. */
bool cycle_count_is_ready(const struct cycle_count *count, uint64_t user_ns);

/* The cycles since the last call; 0 if they are not sampled. The times are since the start. */
uint64_t cycle_count_take(struct cycle_count *count, uint64_t user_ns, uint64_t system_ns);
