/*
 * What the target's threads do, in time order: their forks, names and exits from the side band, and
 * their context switches from rings that serve nothing else, so that no sample is lost to them.
 */
#pragma once

#include "record/perf/ring_set.h"
#include "source/order.h"

enum task_step_kind {
	STEP_FORK,
	STEP_RENAME,
	STEP_EXIT,
	STEP_SWITCH_IN,
	STEP_PREEMPTION,
	STEP_SLEEP,
	STEP_BURST, /* no switches are told until it ends */
	STEP_LOSS,  /* of switches, of any thread */
};

struct task_step {
	enum task_step_kind kind;
	uint32_t pid, tid, cpu;
	uint64_t time;
	bool is_own;                  /* it was the thread itself that ran on the CPU */
	uint64_t cpu_ns, runnable_ns; /* of a whole burst */
};

/* All zeroes is empty. */
struct task_feed {
	VEC(struct task_step) steps; /* some order within each ring */
	struct order order;
};

/* Takes any record of the side band. `has_cpu` says what its trailer holds. */
void task_feed_note_record(struct task_feed *feed, struct bytes record, uint32_t cpu, bool has_cpu);

typedef void task_step_fn(void *context, const struct task_step *step);

/* Passes on the steps up to a time, by which the side band must have been drained. */
void task_feed_run(struct task_feed *feed, struct ring_set *rings, uint64_t until,
		   task_step_fn *take, void *context);

void task_feed_free(struct task_feed *feed);
