/*
 * Records the CPUs that come online while whole CPUs are measured. The kernel ends a CPU's events
 * when it goes offline, so one that returns needs new ones too.
 */
#pragma once

#include "record/perf/drain.h"

/* Set the first part, and zero the rest. */
struct late_cpus {
	const struct target *target;
	const struct event_list *events;
	struct counter_options options;

	bool missed_one;
	VEC(struct counter_set) counters; /* by CPU */
};

/* Starts counters on a CPU that has just come, and tells the drain of them. */
void late_cpus_add(struct late_cpus *late, uint32_t cpu, struct drain *drain);

void late_cpus_close(struct late_cpus *late);
