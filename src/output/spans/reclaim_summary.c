#include "output/spans/reclaim_summary.h"

#include <inttypes.h>

#include "base/format.h"
#include "output/spans/reclaim_rows.h"
#include "output/spans/span_summary.h"

static const char *const titles[RECLAIM_KIND_COUNT] = {
	"Direct reclaims",     "Kswapd runs",  "Memcg reclaims", "Node reclaims",
	"Soft-limit reclaims", "Slab shrinks", "Compactions",    "Throttled sleeps"};

static void put_by_type(struct buf *out, const char *label, const uint64_t counts[PAGE_TYPE_COUNT])
{
	buf_printf(out, "  %s: %" PRIu64 " (file %" PRIu64 ", anon %" PRIu64 ")\n", label,
		   both_types(counts), counts[PAGES_FILE], counts[PAGES_ANON]);
}

static void put_share(struct buf *out, const char *before, uint64_t part, uint64_t whole)
{
	if (whole)
		buf_printf(out, "%s%.1f%%", before, percent_of(part, whole));
	else
		buf_printf(out, "%sn/a", before);
}

static void put_pages(struct buf *out, const struct page_counts *pages)
{
	const uint64_t *sync = pages->written_sync, *async = pages->written_async;

	if (pages->knows_scans) {
		put_by_type(out, "Pages scanned", pages->scanned);
		put_by_type(out, "Pages reclaimed", pages->reclaimed);
		put_share(out, "  Efficiency: ", both_types(pages->reclaimed),
			  both_types(pages->scanned));
		put_share(out, " (file ", pages->reclaimed[PAGES_FILE], pages->scanned[PAGES_FILE]);
		put_share(out, ", anon ", pages->reclaimed[PAGES_ANON], pages->scanned[PAGES_ANON]);
		buf_puts(out, ")\n");
	} else {
		buf_puts(out, "  Pages scanned: unknown\n");
	}
	if (pages->knows_writes)
		buf_printf(out,
			   "  Writes: %" PRIu64 " (file sync %" PRIu64 ", file async %" PRIu64
			   ", anon sync %" PRIu64 ", anon async %" PRIu64 ")\n",
			   page_counts_written(pages), sync[PAGES_FILE], async[PAGES_FILE],
			   sync[PAGES_ANON], async[PAGES_ANON]);
	else
		buf_puts(out, "  Writes: unknown\n");
}

static void put_orders(struct buf *out, const uint64_t counts[RECLAIM_ORDERS])
{
	const char *before = "  By order: ";

	for (size_t order = 0; order < RECLAIM_ORDERS; order++) {
		if (counts[order]) {
			buf_printf(out, "%sorder %zu: %" PRIu64, before, order, counts[order]);
			before = ", ";
		}
	}
	buf_puts(out, sum_orders(counts) ? "\n" : "");
}

static void put_count(struct buf *out, const char *title, bool is_known, uint64_t count)
{
	if (is_known)
		buf_printf(out, "%s: %" PRIu64 "\n", title, count);
	else
		buf_printf(out, "%s: unknown\n", title);
}

static void put_kind(struct buf *out, enum reclaim_kind kind, bool is_known,
		     struct reclaim_kind_summary *summary)
{
	const struct page_counts *pages = &summary->all.pages;

	put_count(out, titles[kind], is_known || summary->all.spans.count,
		  summary->all.spans.count);
	if (summary->left_out)
		put_count(out, "  Left out by the filters", true, summary->left_out);
	summary_put_tally(out, &summary->all.spans);
	if (summary->all.spans.count && kind <= RECLAIM_SOFTLIMIT)
		put_pages(out, pages);
	if (summary->reclaimed && summary->reclaimed != both_types(pages->reclaimed))
		buf_printf(out,
			   "  Reclaimed by the end events' count, slab included: %" PRIu64 "\n",
			   summary->reclaimed);
	put_orders(out, summary->by_order);
}

static void put_wakes(struct buf *out, const char *title, bool is_known,
		      const uint64_t counts[RECLAIM_ORDERS])
{
	put_count(out, title, is_known, sum_orders(counts));
	put_orders(out, counts);
}

static void put_kinds(struct buf *out, struct reclaim_summary *summary,
		      const struct reclaim_totals *totals)
{
	const struct page_counts *stray = &totals->pages[RECLAIM_NONE];
	const char *before = "";

	for (enum reclaim_kind kind = 0; kind < RECLAIM_KIND_COUNT; kind++) {
		struct reclaim_kind_summary *each = &summary->kinds[kind];
		bool is_notable = kind <= RECLAIM_MEMCG || each->all.spans.count || each->left_out;

		if (summary->chosen_kinds ? !(summary->chosen_kinds >> kind & 1) : !is_notable)
			continue;
		buf_puts(out, before);
		before = "\n";
		put_kind(out, kind, totals->knows_kind[kind], each);
		if (kind == RECLAIM_COMPACTION && each->all.spans.count) {
			put_count(out, "Direct compactions, which are stalls", true,
				  summary->direct_compactions.count);
			summary_put_tally(out, &summary->direct_compactions);
		}
		if (kind == RECLAIM_KSWAPD) {
			put_wakes(out, "Kswapd wakes", totals->knows_kswapd_wakes,
				  totals->kswapd_wakes);
			put_wakes(out, "Kswapd wake requests", totals->knows_wake_requests,
				  totals->wake_requests);
		}
	}
	if (both_types(stray->scanned) || page_counts_written(stray)) {
		buf_puts(out, "\nOutside any span\n");
		put_pages(out, stray);
	}
}

static void put_worst(const struct reclaim_summary *summary, struct sink *sink)
{
	struct span_rows rows;

	reclaim_rows_begin(&rows, summary->session, sink, TABLE_TEXT);
	buf_puts(&sink->buf, "\nWorst stalls\n");
	vec_each(span, &summary->worst.spans)
		reclaim_put_row(&rows, CONTAINER_OF(*span, struct reclaim_span, span));
	span_rows_end(&rows);
}

static void put_classes(struct reclaim_summary *summary, struct sink *sink)
{
	static const char *const columns[] = {"kind", "stalls", SUMMARY_BRIEF_COLUMNS,
					      PAGE_TOTAL_COLUMNS};
	static const char *const names[CLASS_COUNT] = {"with pageout", "without pageout",
						       "high order", "order 0"};
	struct table table;

	buf_puts(&sink->buf, "\nStalls compared\n");
	table_begin(&table, sink, TABLE_TEXT, columns, COUNT_OF(columns));
	for (enum reclaim_kind kind = 0; kind < RECLAIM_KIND_COUNT; kind++) {
		for (enum reclaim_class which = 0; which < CLASS_COUNT; which++) {
			struct reclaim_tally *tally = &summary->kinds[kind].classes[which];

			if (!tally->spans.count)
				continue;
			table_string(&table, reclaim_kind_names[kind]);
			table_string(&table, names[which]);
			summary_put_brief(&table, &tally->spans, 3);
			reclaim_put_page_totals(&table, &tally->pages);
		}
	}
	table_end(&table);
}

static void put_groups(const char *noun, struct reclaim_groups *groups, size_t limit,
		       struct sink *sink)
{
	const char *const columns[] = {noun, SUMMARY_BRIEF_COLUMNS, PAGE_TOTAL_COLUMNS};
	SCOPED_FREE uint32_t *ids = span_groups_rank(&groups->groups);
	size_t count = groups->groups.tallies.count;
	struct table table;

	buf_printf(&sink->buf, "\nStalls by %s\n", noun);
	table_begin(&table, sink, TABLE_TEXT, columns, COUNT_OF(columns));
	for (size_t i = 0; i < MIN(count, limit); i++) {
		table_string(&table, intern_string(&groups->groups.names, ids[i]));
		summary_put_brief(&table, &groups->groups.tallies.items[ids[i]], 3);
		reclaim_put_page_totals(&table, &groups->pages.items[ids[i]]);
	}
	table_end(&table);
	summary_put_rest(&sink->buf, count, limit);
}

static void put_vmstat(const struct session *session, const struct reclaim_totals *totals,
		       struct sink *sink)
{
	static const char *const columns[] = {"counter", "vmstat", "events", "meaning"};
	vmstat_checks checks = {0};
	struct table table;

	reclaim_check_vmstat(session, totals, &checks);
	if (!checks.count)
		return;
	buf_puts(&sink->buf, "\nGrowth of /proc/vmstat (the whole machine) beside the events\n");
	table_begin(&table, sink, TABLE_TEXT, columns, COUNT_OF(columns));
	vec_each(check, &checks) {
		table_string(&table, check->counter);
		table_unsigned(&table, check->growth);
		table_count(&table, check->events);
		table_string(&table, check->meaning);
	}
	table_end(&table);
	vec_free(&checks);
}

static void put_milliseconds(struct table *table, uint64_t ns)
{
	if (ns == RECLAIM_UNKNOWN)
		table_string(table, "unknown");
	else
		table_decimal(table, (double)ns / (double)NS_PER_MS, 3);
}

static void put_pressure(const struct reclaim_summary *summary, const struct stall_times *stalls,
			 struct sink *sink)
{
	static const char *const columns[] = {"stalled_ms", "in_spans_ms", "unexplained_ms", "of"};
	const struct session *session = summary->session;
	pressure_checks checks = {0};
	SCOPED_BUF name = {0};
	bool lacks_one = false, knows_one = false;
	struct table table;

	pressure_check(session, stalls, summary->worst_count, &checks);
	buf_puts(&sink->buf, "\nTime stalled for memory, by the kernel's account (PSI)\n");
	table_begin(&table, sink, TABLE_TEXT, columns, COUNT_OF(columns));
	vec_each(check, &checks) {
		put_milliseconds(&table, check->stalled);
		put_milliseconds(&table, check->explained);
		put_milliseconds(&table, pressure_unexplained(check));
		table_string(&table, pressure_name(check, session, &name));
		lacks_one |= check->stalled == RECLAIM_UNKNOWN;
		knows_one |= check->stalled != RECLAIM_UNKNOWN;
	}
	table_end(&table);
	if (lacks_one)
		buf_printf(&sink->buf, "The total is unknown: %s\n", pressure_why_unknown(session));
	if (knows_one)
		buf_puts(&sink->buf, PRESSURE_CAVEAT "\n");
	vec_free(&checks);
}

static void write_text(struct reclaim_summary *summary, const struct reclaim_totals *totals,
		       const struct stall_times *stalls, struct sink *sink)
{
	put_kinds(&sink->buf, summary, totals);
	put_pressure(summary, stalls, sink);
	for (enum reclaim_kind kind = 0; kind <= RECLAIM_NODE; kind++) {
		SCOPED_FREE char *title =
			xasprintf("Latency histogram, %s", reclaim_kind_names[kind]);

		summary_put_histogram(&sink->buf, title, &summary->kinds[kind].all.spans);
	}
	summary_put_histogram(&sink->buf, "Latency histogram, direct compaction",
			      &summary->direct_compactions);
	summary_put_timelines(&sink->buf, "Timeline of stalls", summary->session,
			      &summary->history);
	if (summary->worst.spans.count) {
		put_worst(summary, sink);
		put_classes(summary, sink);
	}
	if (summary->tasks.pages.count) {
		put_groups("task", &summary->tasks, summary->worst_count, sink);
		if (summary->knows_cgroups)
			put_groups("cgroup", &summary->cgroups, summary->worst_count, sink);
		else
			buf_puts(&sink->buf, "\nStalls by cgroup: unknown; sonde reclaim record "
					     "and perf record --all-cgroups record it\n");
	}
	put_vmstat(summary->session, totals, sink);
}

void reclaim_summary_write(struct reclaim_summary *summary, const struct reclaim_totals *totals,
			   const struct stall_times *stalls, enum table_format format,
			   struct sink *sink)
{
	static const char *const columns[] = {"kind", SUMMARY_FULL_COLUMNS, PAGE_TOTAL_COLUMNS,
					      PAGE_DETAIL_COLUMNS};
	struct table table;

	if (format == TABLE_TEXT) {
		write_text(summary, totals, stalls, sink);
		return;
	}
	table_begin(&table, sink, format, columns, COUNT_OF(columns));
	for (enum reclaim_kind kind = 0; kind < RECLAIM_KIND_COUNT; kind++) {
		struct reclaim_tally *tally = &summary->kinds[kind].all;

		if (!tally->spans.count)
			continue;
		table_string(&table, reclaim_kind_names[kind]);
		summary_put_full(&table, &tally->spans);
		reclaim_put_page_totals(&table, &tally->pages);
		reclaim_put_page_details(&table, &tally->pages);
	}
	table_end(&table);
}
