#include "output/stat.h"

#include <inttypes.h>
#include <math.h>

#include "output/json.h"

enum {
	COUNT_WIDTH = 18,
	NAME_WIDTH = 32,
	CGROUP_WIDTH = 16,
	METRIC_WIDTH = 35,
	TIME_WIDTH = 16,
	CPU_WIDTH = 7,
	THREAD_WIDTH = 24,
	NOTE_WIDTH = 92,
	INTERVALS_PER_HEADER = 25,
};

struct writer {
	struct buf *out;
	const struct stat_table *table;
	const struct stat_layout *layout;
	const char *time; /* the first column; or NULL */
	int unit_width;
	size_t name_width;
};

static const char *absence(const struct stat_row *row)
{
	static const char *const words[] = {
		[COUNT_NOT_COUNTED] = "<not counted>", [COUNT_NOT_SUPPORTED] = "<not supported>"};

	return words[row->event.state];
}

/* Why the count is missing or incomplete; or NULL. */
static const char *shortfall(const struct stat_row *row)
{
	return absence(row) ? row->event.reason : row->omission;
}

static int count_digits(const struct stat_row *row)
{
	return floor(row->event.scale) == row->event.scale ? 0 : 2;
}

static double running_percent(const struct stat_row *row)
{
	double enabled = row->enabled_ns.value;

	return enabled > 0 ? 100 * row->running_ns.value / enabled : 100;
}

static const char *unit_of(const struct stat_row *row)
{
	return row->event.unit ? row->event.unit : "";
}

static void put_text(struct buf *out, const char *text, size_t width)
{
	size_t start = out->size;

	escape_text(out, bytes_of_string(text));
	buf_align_left(out, start, width);
}

static void end_text_line(struct buf *out)
{
	while (out->size && out->data[out->size - 1] == ' ')
		out->size--;
	buf_putc(out, '\n');
}

static void put_text_place(const struct writer *writer, const struct stat_row *row)
{
	struct buf *out = writer->out;

	if (writer->time)
		buf_printf(out, "%*s ", TIME_WIDTH, writer->time);
	size_t start = out->size;
	if (row->place < 0)
		return;
	if (writer->table->split == STAT_BY_CPU) {
		buf_printf(out, "CPU%d", row->place);
		buf_align_left(out, start, CPU_WIDTH);
	} else {
		put_text(out, row->thread, 0);
		buf_align_right(out, start, THREAD_WIDTH);
	}
	buf_putc(out, ' ');
}

static void put_text_metric(struct buf *out, const struct stat_metric *metric)
{
	size_t start = out->size;

	if (metric->unit && metric->digits == 2)
		buf_printf(out, " # %7.2f%c %s", metric->value, metric->is_percent ? '%' : ' ',
			   metric->unit);
	else if (metric->unit)
		buf_printf(out, " # %8.3f %s", metric->value, metric->unit);
	buf_align_left(out, start, METRIC_WIDTH);
}

static void put_text_row(const struct writer *writer, const struct stat_row *row)
{
	const struct stat_layout *layout = writer->layout;
	struct buf *out = writer->out;
	size_t start, width;

	put_text_place(writer, row);
	start = out->size;
	if (absence(row))
		buf_printf(out, "%*s", COUNT_WIDTH, absence(row));
	else
		buf_printf(out, layout->group_digits ? "%'*.*f" : "%*.*f", COUNT_WIDTH,
			   count_digits(row), row->count.value);
	buf_printf(out, " %-*s ", writer->unit_width, unit_of(row));
	put_text(out, row->event.name, writer->name_width);
	if (layout->cgroup) {
		buf_putc(out, ' ');
		put_text(out, layout->cgroup, CGROUP_WIDTH);
	}
	width = out->size - start;
	if (row->omission)
		buf_printf(out, " # %.*s", (int)strcspn(row->omission, ";"), row->omission);
	else
		put_text_metric(out, &row->metrics[0]);
	if (mean_error_percent(&row->count) > 0)
		buf_printf(out, "  ( +-%6.2f%% )", mean_error_percent(&row->count));
	if (row->running_ns.value < row->enabled_ns.value)
		buf_printf(out, "  (%.2f%%)", running_percent(row));
	end_text_line(out);
	if (row->metrics[1].unit) {
		put_text_place(writer, row);
		buf_fill(out, ' ', width);
		put_text_metric(out, &row->metrics[1]);
		end_text_line(out);
	}
}

static void put_cell(const struct writer *writer, const char *text)
{
	const char *separator = writer->layout->separator;

	if (strlen(separator) == 1)
		escape_cell(writer->out, bytes_of_string(text), *separator);
	else
		escape_text(writer->out, bytes_of_string(text));
	buf_puts(writer->out, separator);
}

static void put_separated_place(const struct writer *writer, const struct stat_row *row)
{
	const char *separator = writer->layout->separator;

	if (writer->time)
		buf_printf(writer->out, "%*s%s", TIME_WIDTH, writer->time, separator);
	if (row->place >= 0 && writer->table->split == STAT_BY_CPU)
		buf_printf(writer->out, "CPU%d%s", row->place, separator);
	else if (row->place >= 0)
		put_cell(writer, row->thread);
}

/* The cause without the remedy, in a form that even a plain split leaves whole. */
static void put_separated_reason(const struct writer *writer, const char *reason)
{
	for (; *reason && *reason != ';'; reason++)
		if (!strchr(writer->layout->separator, *reason) && *reason != '"')
			buf_putc(writer->out, *reason);
}

static void put_separated_metric(const struct writer *writer, const struct stat_metric *metric)
{
	if (metric->unit)
		buf_printf(writer->out, "%.*f", metric->digits, metric->value);
	buf_printf(writer->out, "%s%s", writer->layout->separator,
		   metric->unit ? metric->unit : "");
}

static void put_separated_row(const struct writer *writer, const struct stat_row *row)
{
	const struct stat_layout *layout = writer->layout;
	const char *separator = layout->separator;
	struct buf *out = writer->out;

	put_separated_place(writer, row);
	if (absence(row))
		buf_printf(out, "%s%s", absence(row), separator);
	else
		buf_printf(out, "%.*f%s", count_digits(row), row->count.value, separator);
	put_cell(writer, unit_of(row));
	put_cell(writer, row->event.name);
	if (layout->cgroup)
		put_cell(writer, layout->cgroup);
	if (layout->show_spread && row->count.count > 1)
		buf_printf(out, "%.2f%%", mean_error_percent(&row->count));
	buf_printf(out, "%s%.0f%s%.2f%s", layout->show_spread ? separator : "",
		   row->running_ns.value, separator, running_percent(row), separator);
	put_separated_metric(writer, &row->metrics[0]);
	if (shortfall(row))
		put_separated_reason(writer, shortfall(row));
	buf_putc(out, '\n');
	if (row->metrics[1].unit) {
		put_separated_place(writer, row);
		for (int i = 5 + !!layout->cgroup + layout->show_spread; i > 0; i--)
			buf_puts(out, separator);
		put_separated_metric(writer, &row->metrics[1]);
		buf_putc(out, '\n');
	}
}

static void json_decimal(struct buf *out, const char *key, const char *format, double value)
{
	json_key(out, key);
	buf_printf(out, format, value);
}

static void open_json_row(const struct writer *writer, const struct stat_row *row)
{
	struct buf *out = writer->out;

	buf_putc(out, '{');
	if (writer->time) {
		json_key(out, "interval");
		buf_puts(out, writer->time);
	}
	if (row->place >= 0 && writer->table->split == STAT_BY_CPU)
		json_decimal(out, "cpu", "\"%.0f\"", row->place);
	else if (row->place >= 0)
		json_string(out, "thread", row->thread);
}

static void close_json_row(struct buf *out, const struct stat_metric *metric)
{
	if (metric->unit) {
		json_decimal(out, "metric-value", "%f", metric->value);
		json_string(out, "metric-unit", metric->unit);
	}
	buf_puts(out, "}\n");
}

static void put_json_row(const struct writer *writer, const struct stat_row *row)
{
	struct buf *out = writer->out;

	open_json_row(writer, row);
	if (absence(row))
		json_string(out, "counter-value", absence(row));
	else
		json_decimal(out, "counter-value", "\"%f\"", row->count.value);
	json_string(out, "unit", unit_of(row));
	json_string(out, "event", row->event.name);
	json_string(out, "cgroup", writer->layout->cgroup);
	if (row->count.count > 1)
		json_decimal(out, "variance", "%.2f", mean_error_percent(&row->count));
	json_decimal(out, "event-runtime", "%.0f", row->running_ns.value);
	json_decimal(out, "pcnt-running", "%.2f", running_percent(row));
	if (row->is_estimate)
		json_bool(out, "scaled", true);
	if (row->omission)
		json_bool(out, "incomplete", true);
	json_string(out, "reason", shortfall(row));
	close_json_row(out, &row->metrics[0]);
	if (row->metrics[1].unit) {
		open_json_row(writer, row);
		close_json_row(out, &row->metrics[1]);
	}
}

static void put_rows(struct writer *writer)
{
	writer->name_width = NAME_WIDTH;
	vec_each(row, &writer->table->rows) {
		writer->unit_width = MAX(writer->unit_width, (int)strlen(unit_of(row)));
		writer->name_width = MAX(writer->name_width, strlen(row->event.name));
	}
	vec_each(row, &writer->table->rows) {
		if (writer->layout->json)
			put_json_row(writer, row);
		else if (writer->layout->separator)
			put_separated_row(writer, row);
		else
			put_text_row(writer, row);
	}
}

/* What a reader must know of the row's figure; or NULL. */
static const char *note_on(const struct stat_table *table, const struct stat_row *row)
{
	if (shortfall(row))
		return shortfall(row);
	if (row->count.count < table->elapsed_ns.count)
		return "it was counted in only some of the runs, and this is their mean";
	if (row->running_ns.value >= row->enabled_ns.value)
		return NULL;
	if (row->event.is_confined)
		return row->is_estimate
			       ? "counted on some of the CPUs for the time in brackets, and scaled "
				 "up only for the time lost to sharing the hardware counters"
			       : "counted only for the time in brackets, on some of the CPUs; not "
				 "scaled";
	return row->is_estimate ? "shared the hardware counters: an estimate, scaled up from the "
				  "time in brackets"
				: "shared the hardware counters: counted only for the time in "
				  "brackets, and not scaled";
}

static void put_wrapped(struct buf *out, const char *text)
{
	for (const char *margin = "# "; *text; margin = "#   ") {
		size_t length = strlen(text);

		if (length > NOTE_WIDTH) {
			const char *space = memrchr(text, ' ', NOTE_WIDTH);

			length = space ? (size_t)(space - text) : strcspn(text, " ");
		}
		buf_puts(out, margin);
		escape_text(out, bytes_of(text, length));
		buf_putc(out, '\n');
		text += length + (text[length] == ' ');
	}
}

/* Each distinct note once, after the events that it is about. Returns whether there was any. */
static bool put_notes(struct buf *out, const struct stat_table *table)
{
	struct intern notes = {0};

	vec_each(row, &table->rows)
		if (note_on(table, row))
			intern_add_string(&notes, note_on(table, row));
	for (uint32_t id = 0; id < intern_count(&notes); id++) {
		const struct stat_row *previous = NULL;
		SCOPED_BUF line = {0};

		vec_each(row, &table->rows) {
			const char *note = note_on(table, row);

			if (!note || !streq(note, intern_string(&notes, id)) ||
			    (previous && previous->order == row->order))
				continue;
			buf_printf(&line, "%s%s", previous ? ", " : "", row->event.name);
			previous = row;
		}
		buf_printf(&line, ": %s", intern_string(&notes, id));
		put_wrapped(out, buf_string(&line));
	}
	uint32_t count = intern_count(&notes);
	intern_free(&notes);
	return count > 0;
}

static void put_times(struct buf *out, const struct stat_table *table)
{
	double elapsed = table->elapsed_ns.value / 1e9;
	double error = mean_error(&table->elapsed_ns) / 1e9;

	if (table->elapsed_ns.count > 1) {
		/* Three digits of the error, and the mean to the same place. */
		int digits = error > 0 ? (int)MAX(0, MIN(9, ceil(-log10(error)) + 2)) : 9;

		buf_printf(out, "\n%*.*f +- %.*f seconds time elapsed  ( +-%6.2f%% )\n",
			   COUNT_WIDTH, digits, elapsed, digits, error,
			   mean_error_percent(&table->elapsed_ns));
	} else {
		buf_printf(out, "\n%*.9f seconds time elapsed\n", COUNT_WIDTH, elapsed);
	}
	if (table->user_ns.count)
		buf_printf(out, "\n%*.9f seconds user\n%*.9f seconds sys\n", COUNT_WIDTH,
			   table->user_ns.value / 1e9, COUNT_WIDTH, table->system_ns.value / 1e9);
	buf_putc(out, '\n');
}

void stat_write(struct buf *out, const struct stat_table *table, const struct stat_layout *layout,
		bool after_intervals)
{
	struct writer writer = {out, table, layout, .time = NULL};

	if (!stat_layout_is_text(layout)) {
		writer.time = after_intervals && !layout->json ? "summary" : NULL;
		put_rows(&writer);
		return;
	}
	buf_puts(out, "\n Performance counter stats for ");
	put_text(out, layout->title, 0);
	if (table->elapsed_ns.count > 1)
		buf_printf(out, " (%" PRIu64 " runs)", table->elapsed_ns.count);
	buf_puts(out, table->rows.count ? ":\n\n" : ":\n");
	put_rows(&writer);
	put_times(out, table);
	if (put_notes(out, table))
		buf_putc(out, '\n');
}

void stat_write_interval(struct buf *out, const struct stat_table *table,
			 const struct stat_layout *layout, uint64_t time_ns, uint64_t index)
{
	static const char *const places[] = {[STAT_TOTAL] = "",
					     [STAT_BY_CPU] = "CPU     ",
					     [STAT_BY_THREAD] = "                comm-pid "};
	SCOPED_FREE char *time =
		xasprintf("%" PRIu64 ".%09" PRIu64, time_ns / NS_PER_SEC, time_ns % NS_PER_SEC);
	struct writer writer = {out, table, layout, .time = time, .unit_width = strlen("unit")};

	if (stat_layout_is_text(layout) && index % INTERVALS_PER_HEADER == 0) {
		put_notes(out, table);
		buf_printf(out, "#%*s %s%*s unit events\n", TIME_WIDTH - 1, "time",
			   places[table->split], COUNT_WIDTH, "counts");
	}
	put_rows(&writer);
}
