/*
 * Makes one wall-clock profile of an --off-cpu recording. Each stretch off the CPU, from one
 * context switch to the next, becomes a sample at its end whose period is its length, with the
 * stack that the thread left the CPU with. Each stretch on it becomes an account, for the clock's
 * samples to be held against.
 */
#pragma once

#include "run/session.h"
#include "sequence/off_cpu_split.h"
#include "stack/resolver.h"

/* What the profile lacks. */
struct off_cpu_quality {
	uint64_t waits, waits_without_stack;
	uint64_t across_gaps;   /* waits that are left out, as records were lost meanwhile */
	uint64_t without_start; /* and as their beginning was not recorded */
	uint64_t lost_ns;       /* the chosen threads' time that losses hide */
	bool lacks_kernel;      /* and so the stacks of all waits */
	struct wait_split split;
};

/* Sets stream->off_cpu and returns the new stage; for any other recording, returns `upstream`. */
struct stage *off_cpu_stage_new(struct stage *upstream, struct stream *stream,
				struct session *session);

/* The location that is the leaf of such a wait. */
uint32_t off_cpu_label(struct locations *locations, enum wait_kind wait);

/* The stack of the wait that the stage has just delivered. */
struct resolved_stack off_cpu_stack(const struct off_cpu *off_cpu);

const struct off_cpu_quality *off_cpu_quality(const struct off_cpu *off_cpu);

/* The event of all the profile's samples. */
const struct event_desc *off_cpu_event(const struct off_cpu *off_cpu);
