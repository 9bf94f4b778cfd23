/*
 * A task's events end before it does, and a process may take long to free its memory. Only its
 * parent's account shows that time, in one sum for all that have ended.
 */
#pragma once

#include "base/vec.h"

struct task_id {
	int32_t pid, tid, cpu;
};

struct leaver {
	struct task_id task;
	double weight;
};

/* All zeroes is empty. */
struct leavers {
	VEC(struct leaver) tasks;
	size_t old_count; /* of those that had left by the last audit */
	uint64_t cpu_ns;  /* what the others used in their lives */
};

void leavers_add(struct leavers *leavers, struct task_id task, uint64_t cpu_ns);

typedef void leaver_charge_fn(void *context, struct task_id task, uint64_t cpu_ns);

/* At each audit: shares out among those that left since the last one, or else the one before. */
void leavers_charge(struct leavers *leavers, uint64_t cpu_ns, leaver_charge_fn *charge,
		    void *context);
