/* Rows of typed cells, as aligned text, CSV, TSV or JSON lines. An unknown cell is never a zero. */
#pragma once

#include "base/sink.h"
#include "base/vec.h"

enum table_format { TABLE_TEXT, TABLE_CSV, TABLE_TSV, TABLE_JSONL };

/* From "text", "csv", "tsv" or "jsonl"; `format` is an enum table_format. Fits OPT_CALLBACK. */
bool table_format_parse(void *format, const char *name, struct error *err);

struct table {
	struct sink *sink;
	enum table_format format;
	const char *const *columns;
	size_t column_count, column;
	bool row_has_value;

	/* Text is held back until its widths are known. */
	struct buf held;
	VEC(struct held_cell) cells;
};

/* The column names are borrowed. Give each row one cell a column, in order; the last ends it. */
void table_begin(struct table *table, struct sink *sink, enum table_format format,
		 const char *const *columns, size_t column_count);
void table_end(struct table *table);

void table_unknown(struct table *table);
void table_string(struct table *table, const char *text); /* NULL is unknown */
void table_unsigned(struct table *table, uint64_t value);
void table_count(struct table *table, uint64_t value); /* UINT64_MAX is unknown */
void table_id(struct table *table, int32_t id);        /* a CPU, pid or tid; negative is unknown */
void table_address(struct table *table, uint64_t address);
void table_decimal(struct table *table, double value, int digits); /* NaN is unknown */
void table_bool(struct table *table, bool value);
