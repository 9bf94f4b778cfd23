#include "output/table.h"

#include <math.h>

#include "base/escape.h"
#include "base/parse.h"

struct held_cell {
	size_t start;
	bool is_number;
};

bool table_format_parse(void *format, const char *name, struct error *err)
{
	static const char *const names[] = {[TABLE_TEXT] = "text",
					    [TABLE_CSV] = "csv",
					    [TABLE_TSV] = "tsv",
					    [TABLE_JSONL] = "jsonl"};
	int found = FIND_WORD(name, names);

	*(enum table_format *)format = (enum table_format)MAX(found, 0);
	return found >= 0 || error_usage(err, "'%s' is none of text, csv, tsv and jsonl", name);
}

static char separator(const struct table *table)
{
	return table->format == TABLE_TSV ? '\t' : ',';
}

/* Returns the buffer that the cell's contents go to. */
static struct buf *begin_cell(struct table *table, bool is_number)
{
	struct buf *out = &table->sink->buf;

	if (table->format == TABLE_TEXT) {
		vec_push(&table->cells, (struct held_cell){table->held.size, is_number});
		return &table->held;
	}
	if (table->format == TABLE_JSONL) {
		buf_puts(out, table->row_has_value ? ", " : "{");
		escape_json(out, bytes_of_string(table->columns[table->column]));
		buf_puts(out, ": ");
		table->row_has_value = true;
	} else if (table->column) {
		buf_putc(out, separator(table));
	}
	return out;
}

static void end_cell(struct table *table)
{
	if (++table->column < table->column_count)
		return;
	if (table->format == TABLE_JSONL)
		buf_puts(&table->sink->buf, table->row_has_value ? "}" : "{}");
	if (table->format != TABLE_TEXT)
		buf_putc(&table->sink->buf, '\n');
	table->column = 0;
	table->row_has_value = false;
	sink_commit(table->sink);
}

void table_begin(struct table *table, struct sink *sink, enum table_format format,
		 const char *const *columns, size_t column_count)
{
	*table = (struct table){
		.sink = sink, .format = format, .columns = columns, .column_count = column_count};
	for (size_t i = 0; format != TABLE_JSONL && i < column_count; i++)
		table_string(table, columns[i]);
}

static struct bytes held_text(const struct table *table, size_t cell)
{
	size_t start = table->cells.items[cell].start;
	size_t end = cell + 1 < table->cells.count ? table->cells.items[cell + 1].start
						   : table->held.size;

	return bytes_of(table->held.data + start, end - start);
}

static void print_held(struct table *table)
{
	SCOPED_FREE struct {
		size_t width;
		bool has_number;
	} *columns = xcalloc(table->column_count, sizeof(*columns));
	struct buf *out = &table->sink->buf;

	for (size_t cell = 0; cell < table->cells.count; cell++) {
		size_t column = cell % table->column_count;

		columns[column].width = MAX(columns[column].width, held_text(table, cell).size);
		columns[column].has_number |= table->cells.items[cell].is_number;
	}
	for (size_t cell = 0; cell < table->cells.count; cell++) {
		size_t column = cell % table->column_count, start = out->size;
		bool is_last = column + 1 == table->column_count;

		buf_put_bytes(out, held_text(table, cell));
		if (columns[column].has_number)
			buf_align_right(out, start, columns[column].width);
		else if (!is_last)
			buf_align_left(out, start, columns[column].width);
		buf_puts(out, is_last ? "\n" : "  ");
		sink_commit(table->sink);
	}
}

void table_end(struct table *table)
{
	if (table->cells.count)
		print_held(table);
	buf_free(&table->held);
	vec_free(&table->cells);
}

void table_unknown(struct table *table)
{
	if (table->format != TABLE_JSONL)
		buf_puts(begin_cell(table, false), table->format == TABLE_TEXT ? "?" : "");
	end_cell(table);
}

void table_string(struct table *table, const char *text)
{
	if (!text) {
		table_unknown(table);
		return;
	}
	struct buf *out = begin_cell(table, false);

	if (table->format == TABLE_TEXT)
		escape_text(out, bytes_of_string(text));
	else if (table->format == TABLE_JSONL)
		escape_json(out, bytes_of_string(text));
	else
		escape_cell(out, bytes_of_string(text), separator(table));
	end_cell(table);
}

void table_unsigned(struct table *table, uint64_t value)
{
	buf_put_dec(begin_cell(table, true), value);
	end_cell(table);
}

void table_count(struct table *table, uint64_t value)
{
	if (value == UINT64_MAX)
		table_unknown(table);
	else
		table_unsigned(table, value);
}

void table_id(struct table *table, int32_t id)
{
	table_count(table, id < 0 ? UINT64_MAX : (uint64_t)id);
}

void table_address(struct table *table, uint64_t address)
{
	struct buf *out = begin_cell(table, true);
	const char *quote = table->format == TABLE_JSONL ? "\"" : "";

	buf_puts(out, quote);
	buf_puts(out, "0x");
	buf_put_hex(out, address);
	buf_puts(out, quote);
	end_cell(table);
}

void table_decimal(struct table *table, double value, int digits)
{
	if (!isfinite(value)) {
		table_unknown(table);
		return;
	}
	buf_printf(begin_cell(table, true), "%.*f", digits, value);
	end_cell(table);
}

void table_bool(struct table *table, bool value)
{
	buf_puts(begin_cell(table, false), value ? "true" : "false");
	end_cell(table);
}
