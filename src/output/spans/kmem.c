#include "output/spans/kmem.h"

#include <inttypes.h>

static const char *const count_columns[] = {
	"allocations",  "failures", "pages",     "freed",
	"freed_unseen", "live",     "peak_live", "maybe_freed",
};

static void put_pages(struct buf *out, const char *label, uint64_t pages, uint32_t page_size,
		      const char *remark)
{
	if (pages == UINT64_MAX) {
		buf_printf(out, "%-16s %10s\n", label, "unknown");
		return;
	}
	buf_printf(out, "%-16s %10" PRIu64 " pages", label, pages);
	if (page_size)
		buf_printf(out, " %11.1f MiB", (double)pages * page_size / (1 << 20));
	buf_printf(out, "%s%s\n", *remark ? "  " : "", remark);
}

static void put_totals(const struct kmem_report *report, struct buf *out)
{
	const struct kmem_counts *total = &report->total;
	uint32_t page_size = report->page_size;

	buf_printf(out, "%-16s %10" PRIu64 "\n", "Allocations:", total->allocations);
	buf_printf(out, "%-16s %10" PRIu64 "\n", "Failures:", total->failures);
	put_pages(out, "Allocated:", total->allocated, page_size, "");
	if (report->vmstat_allocated != UINT64_MAX)
		put_pages(out, "By /proc/vmstat:", report->vmstat_allocated, page_size,
			  "with bulk allocations, which fire no event");
	if (!report->has_frees) {
		buf_puts(out, "Not all frees were recorded, so what is live is unknown.\n\n");
		return;
	}
	put_pages(out, "Freed:", total->fates[FREED], page_size, "");
	if (total->fates[FREED_UNSEEN])
		put_pages(out, "Freed unseen:", total->fates[FREED_UNSEEN], page_size,
			  "allocated again with no recorded free");
	if (total->fates[MAYBE_FREED])
		put_pages(out, "Maybe freed:", total->fates[MAYBE_FREED], page_size,
			  "their frees may be missing from the recording");
	put_pages(out, "Live at the end:", kmem_live(total), page_size, "");
	put_pages(out, "Peak live:", kmem_peak_live(total), page_size, "");
	if (report->freed_unmatched)
		put_pages(out, "Other frees:", report->freed_unmatched, page_size,
			  "of pages with no recorded allocation");
	buf_putc(out, '\n');
}

static void put_row(struct table *table, const struct kmem_report *report,
		    const struct kmem_row *row)
{
	const struct kmem_counts *counts = &row->counts;
	const uint64_t by_frees[] = {counts->fates[FREED], counts->fates[FREED_UNSEEN],
				     kmem_live(counts), kmem_peak_live(counts),
				     counts->fates[MAYBE_FREED]};

	table_unsigned(table, counts->allocations);
	table_unsigned(table, counts->failures);
	table_unsigned(table, counts->allocated);
	for (size_t i = 0; i < COUNT_OF(by_frees); i++)
		table_count(table, report->has_frees ? by_frees[i] : UINT64_MAX);
	for (size_t i = 0; i < report->keys.count; i++) {
		if (report->keys.items[i] == KMEM_ORDER)
			table_unsigned(table, row->order);
		else if (report->keys.items[i] == KMEM_TID)
			table_id(table, row->tid);
		else
			table_string(table, row->texts[report->keys.items[i]]);
	}
}

void kmem_print(const struct kmem_report *report, enum table_format format, uint64_t limit,
		struct sink *sink)
{
	const char *columns[COUNT_OF(count_columns) + KMEM_KEY_COUNT];
	size_t column_count = COUNT_OF(count_columns);
	size_t shown = limit ? (size_t)MIN(limit, report->rows.count) : report->rows.count;
	struct table table;

	memcpy(columns, count_columns, sizeof(count_columns));
	for (size_t i = 0; i < report->keys.count; i++)
		columns[column_count++] = kmem_key_names[report->keys.items[i]];
	if (format == TABLE_TEXT)
		put_totals(report, &sink->buf);
	table_begin(&table, sink, format, columns, column_count);
	for (size_t i = 0; i < shown; i++)
		put_row(&table, report, &report->rows.items[i]);
	table_end(&table);
	if (format == TABLE_TEXT && shown < report->rows.count)
		buf_printf(&sink->buf, "... and %zu more rows\n", report->rows.count - shown);
}
