/* The recorder's part of a wall-clock profile; sequence/off_cpu.h makes the profile of it. */
#pragma once

#include "base/map.h"
#include "record/host/side_band.h"
#include "record/perf/counters.h"

/* Lists the threads that are recorded from the start. `births` is the drain's. */
void off_cpu_threads(const struct target *target, const struct event_list *events,
		     const struct counter_set *counters, const struct map *births,
		     number_list *tids);

/*
 * Tells that a thread is off the CPU now, as if it had just left an unknown one, and with its user
 * stack if that can be read. Call it once the counters run.
 */
void off_cpu_describe_thread(struct side_band writer, uint32_t tid, const struct event_list *events,
			     const struct counter_set *counters);
