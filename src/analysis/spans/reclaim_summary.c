#include "analysis/spans/reclaim_summary.h"

#include <inttypes.h>

#include "analysis/spans/vmstat.h"

const char *reclaim_class_name(enum reclaim_class which)
{
	static const char *const names[CLASS_COUNT] = {"with pageout", "without pageout",
						       "high order", "order 0"};

	return names[which];
}

static void tally(struct reclaim_tally *tally, const struct reclaim_span *row)
{
	span_tally_add(&tally->spans, &row->span);
	page_counts_add(&tally->pages, &row->pages);
}

const char *reclaim_cgroup_name(const struct reclaim_span *row, const struct session *session,
				struct buf *name)
{
	name->size = 0;
	if (session_streams(session)->count > 1)
		buf_printf(name, "%s ", stream_host(session_stream(session, row->span.stream)));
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
		distribution_free(&summary->kinds[kind].all.spans.latency);
		for (size_t i = 0; i < CLASS_COUNT; i++)
			distribution_free(&summary->kinds[kind].classes[i].spans.latency);
	}
	distribution_free(&summary->direct_compactions.latency);
	span_ranking_free(&summary->worst);
	span_history_free(&summary->history);
	span_groups_free(&summary->tasks.groups);
	span_groups_free(&summary->cgroups.groups);
	vec_free(&summary->tasks.pages);
	vec_free(&summary->cgroups.pages);
	buf_free(&summary->scratch);
}

static uint64_t known_if(bool is_known, uint64_t value)
{
	return is_known ? value : RECLAIM_UNKNOWN;
}

void reclaim_check_vmstat(const struct session *session, const struct reclaim_totals *totals,
			  vmstat_checks *checks)
{
	struct page_counts all = {0}, direct = totals->pages[RECLAIM_DIRECT];
	const struct page_counts *kswapd = &totals->pages[RECLAIM_KSWAPD];
	const struct page_counts *memcg = &totals->pages[RECLAIM_MEMCG];
	bool scans = totals->knows_scans,
	     kswapd_scans = scans && totals->knows_kind[RECLAIM_KSWAPD];
	uint64_t wakes = 0;

	page_counts_add(&direct, &totals->pages[RECLAIM_NODE]);
	for (size_t kind = 0; kind < COUNT_OF(totals->pages); kind++)
		page_counts_add(&all, &totals->pages[kind]);
	for (size_t order = 0; order < RECLAIM_ORDERS; order++)
		wakes += totals->kswapd_wakes[order];
	const struct {
		const char *counter, *meaning;
		uint64_t events;
		bool is_hidden;
	} sums[] = {
		{"allocstall", "direct reclaims",
		 known_if(totals->knows_kind[RECLAIM_DIRECT], totals->direct_begins), false},
		{"compact_stall", "direct compactions, with an event for each zone",
		 known_if(totals->knows_kind[RECLAIM_COMPACTION], totals->direct_compactions),
		 false},
		{"pageoutrun", "kswapd wakes", known_if(totals->knows_kswapd_wakes, wakes), false},
		{"pgscan_direct", "scanned, direct", known_if(scans, both_types(direct.scanned)),
		 false},
		{"pgscan_direct", "scanned, direct and memcg: newer kernels count both",
		 both_types(direct.scanned) + both_types(memcg->scanned),
		 !both_types(memcg->scanned)},
		{"pgscan_kswapd", "scanned, kswapd",
		 known_if(kswapd_scans, both_types(kswapd->scanned)), false},
		{"pgscan_file", "scanned, file", known_if(scans, all.scanned[PAGES_FILE]), false},
		{"pgscan_anon", "scanned, anon", known_if(scans, all.scanned[PAGES_ANON]), false},
		{"pgsteal_direct", "reclaimed, direct",
		 known_if(scans, both_types(direct.reclaimed)), false},
		{"pgsteal_direct", "reclaimed, direct and memcg: newer kernels count both",
		 both_types(direct.reclaimed) + both_types(memcg->reclaimed),
		 !both_types(memcg->reclaimed)},
		{"pgsteal_kswapd", "reclaimed, kswapd",
		 known_if(kswapd_scans, both_types(kswapd->reclaimed)), false},
		{"pgsteal_file", "reclaimed, file", known_if(scans, all.reclaimed[PAGES_FILE]),
		 false},
		{"pgsteal_anon", "reclaimed, anon", known_if(scans, all.reclaimed[PAGES_ANON]),
		 false},
		{"nr_vmscan_write", "writes",
		 known_if(totals->knows_writes, page_counts_written(&all)), false},
		{"pgscan_direct_throttle", "waits before direct reclaim", RECLAIM_UNKNOWN, false},
		{"oom_kill", "tasks killed", RECLAIM_UNKNOWN, false},
	};

	for (size_t i = 0; i < COUNT_OF(sums); i++) {
		uint64_t growth = vmstat_growth(session, sums[i].counter);

		if (growth != RECLAIM_UNKNOWN && !sums[i].is_hidden)
			vec_push(checks, (struct vmstat_check){sums[i].counter, sums[i].meaning,
							       growth, sums[i].events});
	}
}
