#include "output/spans/reclaim_rows.h"

void reclaim_rows_begin(struct span_rows *rows, const struct session *session, struct sink *sink,
			enum table_format format)
{
	static const char *const columns[] = {"kind",
					      SPAN_IDENTITY_COLUMNS,
					      "order",
					      "gfp_flags",
					      "nr_reclaimed",
					      "nr_scanned",
					      "nr_written",
					      "status",
					      "nr_reclaimed_lru",
					      PAGE_DETAIL_COLUMNS,
					      "slab_ns",
					      "throttled_ns",
					      "inside",
					      "detail",
					      "nr_objects",
					      "node",
					      "memcg_id",
					      "cgroup",
					      SPAN_ORIGIN_COLUMNS};

	span_rows_begin(rows, session, sink, format, columns, COUNT_OF(columns));
}

static uint64_t scan_count(const struct page_counts *pages, uint64_t count)
{
	return pages->knows_scans ? count : RECLAIM_UNKNOWN;
}

static uint64_t write_count(const struct page_counts *pages, uint64_t count)
{
	return pages->knows_writes ? count : RECLAIM_UNKNOWN;
}

void reclaim_put_page_totals(struct table *table, const struct page_counts *pages)
{
	table_count(table, scan_count(pages, both_types(pages->scanned)));
	table_count(table, scan_count(pages, both_types(pages->reclaimed)));
	table_count(table, write_count(pages, page_counts_written(pages)));
}

void reclaim_put_page_details(struct table *table, const struct page_counts *pages)
{
	for (size_t type = 0; type < PAGE_TYPE_COUNT; type++)
		table_count(table, scan_count(pages, pages->scanned[type]));
	for (size_t type = 0; type < PAGE_TYPE_COUNT; type++)
		table_count(table, scan_count(pages, pages->reclaimed[type]));
	for (size_t type = 0; type < PAGE_TYPE_COUNT; type++)
		table_count(table, write_count(pages, pages->written_sync[type] +
							      pages->written_async[type]));
	table_count(table, write_count(pages, both_types(pages->written_sync)));
}

static void put_cells(struct span_rows *rows, const struct reclaim_span *row)
{
	const struct page_counts *pages = &row->pages;
	struct table *table = &rows->table;

	table_string(table, reclaim_kind_names[row->kind]);
	span_put_identity(rows, &row->span);
	table_count(table, row->order);
	table_string(table, row->gfp_flags);
	table_count(table, row->reclaimed);
	table_count(table, scan_count(pages, both_types(pages->scanned)));
	table_count(table, write_count(pages, page_counts_written(pages)));
	table_string(table, span_status_names[row->span.status]);
	table_count(table, scan_count(pages, both_types(pages->reclaimed)));
	reclaim_put_page_details(table, pages);
	table_count(table, row->slab_ns);
	table_count(table, row->throttled_ns);
	table_string(table, reclaim_kind_names[row->inside]);
	table_string(table, row->detail);
	table_count(table, row->objects);
	table_count(table, row->node);
	table_count(table, row->memcg_id);
	table_string(table, row->cgroup);
	span_put_origin(rows, &row->span);
}

static void put_line(struct span_rows *rows, const struct reclaim_span *row)
{
	const struct page_counts *pages = &row->pages;
	struct buf *out = &rows->sink->buf;

	span_start_line(rows, &row->span, reclaim_kind_names[row->kind]);
	span_put_number(out, "nid", row->node);
	span_put_number(out, "order", row->order);
	span_put_number(out, "nr_reclaimed", row->reclaimed);
	span_put_number(out, "nr_scanned", scan_count(pages, both_types(pages->scanned)));
	span_put_number(out, "nr_written", write_count(pages, page_counts_written(pages)));
	span_put_number(out, "nr_objects", row->objects);
	span_put_number(out, "memcg_id", row->memcg_id);
	span_put_text(out, "gfp_flags", row->gfp_flags);
	span_put_text(out, "detail", row->detail);
	span_end_line(rows, &row->span);
}

void reclaim_put_row(struct span_rows *rows, const struct reclaim_span *row)
{
	if (rows->table.format == TABLE_TEXT)
		put_line(rows, row);
	else
		put_cells(rows, row);
}
