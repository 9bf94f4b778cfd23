/* The statistics of reclaim spans, and how their sums compare with the kernel's own counters. */
#pragma once

#include "analysis/spans/reclaim.h"
#include "analysis/spans/span_stats.h"

struct reclaim_tally {
	struct span_tally spans;
	struct page_counts pages; /* of all spans, whole or not */
};

/* Ways to divide the stalls of one kind in two. */
enum reclaim_class {
	CLASS_PAGEOUT,
	CLASS_NO_PAGEOUT,
	CLASS_HIGH_ORDER,
	CLASS_ORDER_0,
	CLASS_COUNT,
};

static inline uint64_t sum_orders(const uint64_t counts[RECLAIM_ORDERS])
{
	uint64_t sum = 0;

	for (size_t order = 0; order < RECLAIM_ORDERS; order++)
		sum += counts[order];
	return sum;
}

struct reclaim_kind_summary {
	struct reclaim_tally all, classes[CLASS_COUNT];
	uint64_t by_order[RECLAIM_ORDERS];
	uint64_t reclaimed; /* the sum of the rows' own figure */
	uint64_t left_out;  /* spans that the filters did not choose */
};

struct reclaim_groups {
	struct span_groups groups;
	VEC(struct page_counts) pages; /* by group */
};

/* Set the first three, and leave the rest zero. */
struct reclaim_summary {
	const struct session *session;
	size_t worst_count;
	unsigned chosen_kinds; /* a bit for each */

	struct reclaim_kind_summary kinds[RECLAIM_KIND_COUNT];

	/* Of the stalls. */
	struct span_tally direct_compactions;
	struct span_ranking worst; /* of struct reclaim_span */
	span_history history;
	struct reclaim_groups tasks, cgroups;
	bool knows_cgroups;
	struct buf scratch;
};

/* As span_task_name(), for the cgroup. */
const char *reclaim_cgroup_name(const struct reclaim_span *row, const struct session *session,
				struct buf *name);

void reclaim_summary_add(struct reclaim_summary *summary, const struct reclaim_span *row);
void reclaim_summary_free(struct reclaim_summary *summary);

/* `events` is RECLAIM_UNKNOWN for what no recorded event counts. */
struct vmstat_check {
	const char *counter, *meaning;
	uint64_t growth, events;
};

typedef VEC(struct vmstat_check) vmstat_checks;

/* Appends nothing unless every recording has /proc/vmstat from its start and its end. */
void reclaim_check_vmstat(const struct session *session, const struct reclaim_totals *totals,
			  vmstat_checks *checks);
