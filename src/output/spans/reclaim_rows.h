/* A reclaim span as a row of a table, or as a line of text. */
#pragma once

#include "analysis/spans/reclaim.h"
#include "output/spans/span_rows.h"

/* End them with span_rows_end(). */
void reclaim_rows_begin(struct span_rows *rows, const struct session *session, struct sink *sink,
			enum table_format format);

void reclaim_put_row(struct span_rows *rows, const struct reclaim_span *row);

#define PAGE_TOTAL_COLUMNS "nr_scanned", "nr_reclaimed_lru", "nr_written"
#define PAGE_DETAIL_COLUMNS                                                             \
	"nr_scanned_file", "nr_scanned_anon", "nr_reclaimed_file", "nr_reclaimed_anon", \
		"nr_written_file", "nr_written_anon", "nr_written_sync"

void reclaim_put_page_totals(struct table *table, const struct page_counts *pages);
void reclaim_put_page_details(struct table *table, const struct page_counts *pages);
