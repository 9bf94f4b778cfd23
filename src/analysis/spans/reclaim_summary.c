#include "analysis/spans/reclaim_summary.h"

#include <inttypes.h>

#include "analysis/spans/span_events.h"

static void tally(struct reclaim_tally *tally, const struct reclaim_span *row)
{
	span_tally_add(&tally->spans, &row->span);
	page_counts_add(&tally->pages, &row->pages);
}

const char *reclaim_cgroup_name(const struct reclaim_span *row, const struct session *session,
				struct buf *name)
{
	start_with_host(name, session, row->span.stream);
	buf_puts(name, row->cgroup ? row->cgroup : "[unknown]");
	/* The cgroup that is at its limit need not be the task's own. */
	if (row->memcg_id != RECLAIM_UNKNOWN)
		buf_printf(name, " (in memcg %" PRIu64 ")", row->memcg_id);
	return buf_string(name);
}

static void add_to_group(struct reclaim_groups *groups, const char *name,
			 const struct reclaim_span *row)
{
	uint32_t id = span_groups_add(&groups->groups, name, &row->span);

	page_counts_add(vec_slot(&groups->pages, id), &row->pages);
}

static void add_stall(struct reclaim_summary *summary, const struct reclaim_span *row)
{
	struct reclaim_tally *classes = summary->kinds[row->kind].classes;
	struct buf *name = &summary->scratch;

	add_to_group(&summary->tasks, span_task_name(&row->span, summary->session, name), row);
	add_to_group(&summary->cgroups, reclaim_cgroup_name(row, summary->session, name), row);
	if (row->kind == RECLAIM_COMPACTION)
		span_tally_add(&summary->direct_compactions, &row->span);
	summary->knows_cgroups |= row->cgroup || row->memcg_id != RECLAIM_UNKNOWN;
	if (row->span.status != SPAN_OK)
		return;
	if (row->pages.knows_writes)
		tally(&classes[page_counts_written(&row->pages) ? CLASS_PAGEOUT : CLASS_NO_PAGEOUT],
		      row);
	/* Compaction's events have no order, but single pages never need it. */
	if (row->order != RECLAIM_UNKNOWN || row->kind == RECLAIM_COMPACTION)
		tally(&classes[row->order ? CLASS_HIGH_ORDER : CLASS_ORDER_0], row);
	span_ranking_add(&summary->worst, summary->worst_count, &row->span, sizeof(*row));
	span_history_add(&summary->history, &row->span);
}

void reclaim_summary_add(struct reclaim_summary *summary, const struct reclaim_span *row)
{
	struct reclaim_kind_summary *kind = &summary->kinds[row->kind];

	tally(&kind->all, row);
	if (row->order != RECLAIM_UNKNOWN)
		kind->by_order[MIN(row->order, RECLAIM_ORDERS - 1)]++;
	if (row->reclaimed != RECLAIM_UNKNOWN)
		kind->reclaimed += row->reclaimed;
	if (row->is_stall)
		add_stall(summary, row);
}

void reclaim_summary_free(struct reclaim_summary *summary)
{
	for (size_t kind = 0; kind < RECLAIM_KIND_COUNT; kind++) {
		vec_free(&summary->kinds[kind].all.spans.times);
		for (size_t i = 0; i < CLASS_COUNT; i++)
			vec_free(&summary->kinds[kind].classes[i].spans.times);
	}
	vec_free(&summary->direct_compactions.times);
	span_ranking_free(&summary->worst);
	span_history_free(&summary->history);
	span_groups_free(&summary->tasks.groups);
	span_groups_free(&summary->cgroups.groups);
	vec_free(&summary->tasks.pages);
	vec_free(&summary->cgroups.pages);
	buf_free(&summary->scratch);
}

void reclaim_check_vmstat(const struct session *session, const struct reclaim_totals *totals,
			  vmstat_checks *checks)
{
	struct page_counts all = {0}, direct = totals->pages[RECLAIM_DIRECT];
	const struct page_counts *kswapd = &totals->pages[RECLAIM_KSWAPD];
	const struct page_counts *memcg = &totals->pages[RECLAIM_MEMCG];
	const bool *knows = totals->knows_kind;
	bool scans = totals->knows_scans, kswapd_scans = scans && knows[RECLAIM_KSWAPD];

	page_counts_add(&direct, &totals->pages[RECLAIM_NODE]);
	for (size_t kind = 0; kind < COUNT_OF(totals->pages); kind++)
		page_counts_add(&all, &totals->pages[kind]);
	const uint64_t scanned = both_types(direct.scanned), stolen = both_types(direct.reclaimed);
	const uint64_t memcg_scanned = both_types(memcg->scanned),
		       memcg_stolen = both_types(memcg->reclaimed);
	const struct {
		const char *counter, *meaning; /* without a counter, the row is left out */
		bool is_known;
		uint64_t events;
	} sums[] = {
		{"allocstall", "direct reclaims", knows[RECLAIM_DIRECT], totals->direct_begins},
		{"compact_stall", "direct compactions, with an event for each zone",
		 knows[RECLAIM_COMPACTION], totals->direct_compactions},
		{"pageoutrun", "kswapd wakes", totals->knows_kswapd_wakes,
		 sum_orders(totals->kswapd_wakes)},
		{"pgscan_direct", "scanned, direct", scans, scanned},
		{memcg_scanned ? "pgscan_direct" : NULL,
		 "scanned, direct and memcg: newer kernels count both", true,
		 scanned + memcg_scanned},
		{"pgscan_kswapd", "scanned, kswapd", kswapd_scans, both_types(kswapd->scanned)},
		{"pgscan_file", "scanned, file", scans, all.scanned[PAGES_FILE]},
		{"pgscan_anon", "scanned, anon", scans, all.scanned[PAGES_ANON]},
		{"pgsteal_direct", "reclaimed, direct", scans, stolen},
		{memcg_stolen ? "pgsteal_direct" : NULL,
		 "reclaimed, direct and memcg: newer kernels count both", true,
		 stolen + memcg_stolen},
		{"pgsteal_kswapd", "reclaimed, kswapd", kswapd_scans,
		 both_types(kswapd->reclaimed)},
		{"pgsteal_file", "reclaimed, file", scans, all.reclaimed[PAGES_FILE]},
		{"pgsteal_anon", "reclaimed, anon", scans, all.reclaimed[PAGES_ANON]},
		{"nr_vmscan_write", "writes", totals->knows_writes, page_counts_written(&all)},
		{"pgscan_direct_throttle", "waits before direct reclaim", .is_known = false},
		{"oom_kill", "tasks killed", .is_known = false},
	};

	for (size_t i = 0; i < COUNT_OF(sums); i++) {
		struct vmstat_check check = {sums[i].counter, sums[i].meaning,
					     .events = sums[i].is_known ? sums[i].events
									: RECLAIM_UNKNOWN};

		if (check.counter &&
		    (check.growth = vmstat_growth(session, check.counter)) != RECLAIM_UNKNOWN)
			vec_push(checks, check);
	}
}
