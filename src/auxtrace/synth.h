/* Makes samples out of a decoder's steps, as perf's --itrace does. */
#pragma once

#include "auxtrace/decoder.h"
#include "auxtrace/history.h"

enum synth_kind {
	SYNTH_INSTRUCTIONS,
	SYNTH_BRANCHES,
	SYNTH_L1D_MISS,
	SYNTH_L1D_ACCESS,
	SYNTH_LLC_MISS,
	SYNTH_LLC_ACCESS,
	SYNTH_TLB_MISS,
	SYNTH_TLB_ACCESS,
	SYNTH_BRANCH_MISS,
	SYNTH_REMOTE_ACCESS,
	SYNTH_MEMORY,
	SYNTH_KIND_COUNT,
};

/* Where one decoder's execution stands. All zeroes is a trace that has not begun. */
struct flow {
	bool is_on;
	struct transfer pending; /* the last instruction; a branch that waits for its target */
	int32_t tid;             /* of that instruction */
};

/* A step's circumstances. */
struct moment {
	const struct decoder *decoder;
	uint64_t time;
};

struct synth {
	struct itrace_options options;                    /* with the defaults filled in */
	const struct event_desc *descs[SYNTH_KIND_COUNT]; /* NULL for those not wanted */
	uint32_t branch_filter; /* enum flow_flag; a sample needs one of them */
	uint64_t operations, operation_period;
	bool lacks_time; /* the period is in time, and some instructions had none */
	struct map threads;
	uint64_t epoch; /* a thread's history is void unless it is of this one */

	/* What was made since synth_clear(). The caller may add its own. */
	VEC(struct event) events;
	struct arena storage;
};

/* Adds the events that it will make samples of to the recording. */
void synth_init(struct synth *synth, struct recording *recording,
		const struct trace_metadata *metadata, const struct itrace_options *options);
void synth_free(struct synth *synth);
void synth_clear(struct synth *synth);

/* False if only the first part of a long range was taken: `step` is then the rest. */
bool synth_take(struct synth *synth, struct flow *flow, const struct moment *moment,
		struct trace_step *step);

/* No call stack reaches across a gap, and what was lost may have been any thread's. */
static inline void synth_forget_threads(struct synth *synth)
{
	synth->epoch++;
}

/* For the makers of samples. NULL while samples are skipped. It lasts until the next is added. */
struct sample *synth_add_sample(struct synth *synth, enum synth_kind kind,
				const struct moment *moment, int32_t tid, uint64_t ip);

/* Counts one of the thread's instructions. If it is sampled, how many it stands for; or else 0. */
uint64_t synth_count_instruction(struct synth *synth, const struct moment *moment, int32_t tid);

void synth_take_operation(struct synth *synth, const struct moment *moment,
			  const struct trace_step *step);
