/*
 * The CPU time of a family of processes. A process's account holds its ended threads and the
 * children that it has reaped, so the living ones add up to all that the family has used.
 */
#pragma once

#include "base/map.h"
#include "base/parse.h"
#include "record/host/task_times.h"

struct process_total {
	uint32_t pid;
	uint64_t cpu_ns;
	struct proc_stat stat;
};

struct cpu_times {
	uint64_t all_ns;
	uint64_t user_ns, system_ns; /* coarser */
};

/* All zeroes is empty. */
struct process_totals {
	VEC(struct process_total) processes; /* parents before their children */
	struct map pids;
	uint32_t command; /* our child among them, or 0 */

	/* Children from before the recording, whose time will come into their parent's account. */
	number_list strangers;
	unsigned doubtful_readings; /* that may still be the first to hold such time */

	/* As of the latest reading. */
	struct cpu_times sum;
	number_list busy; /* the processes that had run since the one before */
};

void process_totals_add(struct process_totals *totals, uint32_t pid);

/* Makes these the processes. */
void process_totals_replace(struct process_totals *totals, const number_list *pids);

/* Forgets the processes that are gone. Without `with_children`, only `busy` is of use. */
void process_totals_read(struct process_totals *totals, bool with_children);

void process_totals_free(struct process_totals *totals);
