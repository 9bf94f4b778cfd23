/*
 * Makes one wall-clock profile of an --off-cpu recording. Each stretch off the CPU, from one
 * context switch to the next, becomes a sample at its end whose period is its length, with the
 * stack that the thread left the CPU with. Each stretch on it becomes an account, for the clock's
 * samples to be held against.
 */
#pragma once

#include "event/recording.h"
#include "sequence/off_cpu_split.h"

/* What the profile lacks. */
struct off_cpu_quality {
	uint64_t waits, waits_without_stack;
	uint64_t across_gaps;   /* waits that are left out, as records were lost meanwhile */
	uint64_t without_start; /* and as their beginning was not recorded */
	uint64_t lost_ns;       /* the chosen threads' time that losses hide */
	bool lacks_kernel;      /* and so the stacks of all waits */
	struct wait_split split;
};

struct off_cpu;

const struct off_cpu_quality *off_cpu_quality(const struct off_cpu *off_cpu);

/* The event of all the profile's samples. */
const struct event_desc *off_cpu_event(const struct off_cpu *off_cpu);
