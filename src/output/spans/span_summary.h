/* The parts of a summary of spans: figures, a histogram, a timeline and tables. */
#pragma once

#include "output/spans/span_rows.h"

/* Indented lines: how many spans are not whole, and the times of the others. */
void summary_put_tally(struct buf *out, struct span_tally *tally);

void summary_put_histogram(struct buf *out, const char *title, const struct span_tally *tally);

/* One timeline for each recording. */
void summary_put_timelines(struct buf *out, const char *title, const struct session *session,
			   const span_history *history);

/* A tally as cells: briefly for people, or in full for programs. */
#define SUMMARY_BRIEF_COLUMNS \
	"count", "incomplete", "total_ms", "avg_ms", "p50_ms", "p99_ms", "max_ms"
#define SUMMARY_FULL_COLUMNS                                                                 \
	"count", "ok", "no_begin", "no_end", "crosses_gap", "untimed", "total_ns", "min_ns", \
		"avg_ns", "p50_ns", "p90_ns", "p99_ns", "p999_ns", "max_ns"

void summary_put_brief(struct table *table, struct span_tally *tally, int digits);
void summary_put_full(struct table *table, struct span_tally *tally);

/* Says how many rows a table left out, if any. */
void summary_put_rest(struct buf *out, size_t count, size_t shown);
