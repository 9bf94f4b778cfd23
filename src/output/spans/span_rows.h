/* What the rows of all kinds of span share: their cells in a table, and their line of text. */
#pragma once

#include "analysis/spans/span_stats.h"
#include "output/table.h"

/* Columns in the order that span_put_identity() fills them. */
#define SPAN_IDENTITY_COLUMNS "start_ns", "duration_ns", "cpu", "pid", "tid", "comm"

/* The same for span_put_origin(). */
#define SPAN_ORIGIN_COLUMNS "end_ns", "stack", "host", "file"

/* How a command shows its spans. */
struct span_view {
	enum table_format format;
	bool as_summary, as_page; /* or else as rows */
	uint64_t top;             /* rows in each list of the summary */
	unsigned kinds;           /* a set of enum reclaim_kind; empty for all */
	struct span_choice choice;
	struct sink *out;
};

struct span_rows {
	const struct session *session;
	struct sink *sink;
	struct table table; /* unused for text */
	bool names_origin;
	struct buf scratch;
};

/* The columns end with SPAN_ORIGIN_COLUMNS. For one recording only JSON has host and file. */
void span_rows_begin(struct span_rows *rows, const struct session *session, struct sink *sink,
		     enum table_format format, const char *const *columns, size_t column_count);
void span_rows_end(struct span_rows *rows);

void span_put_identity(struct span_rows *rows, const struct span *span);
void span_put_origin(struct span_rows *rows, const struct span *span);

/* Starts a line as `sonde script` does, then puts the label and the latency or the status. */
void span_start_line(struct span_rows *rows, const struct span *span, const char *label);

/* Appends " name=value" unless the value is UINT64_MAX or NULL. */
void span_put_number(struct buf *out, const char *name, uint64_t value);
void span_put_text(struct buf *out, const char *name, const char *value);

/* Ends the line, and puts the span's stack below it. */
void span_end_line(struct span_rows *rows, const struct span *span);
