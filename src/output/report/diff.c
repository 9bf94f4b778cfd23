#include "output/report/diff.h"

#include <inttypes.h>

#include "base/escape.h"
#include "output/terminal_colour.h"

enum { WIDEST_DSO = 24 };

static bool is_shown(const struct diff_row *row, double limit)
{
	return row->children.percent[0] >= limit || row->children.percent[1] >= limit;
}

static const char *dso_of(const struct diff_row *row)
{
	return row->dso ? row->dso : "[several]";
}

static void put_side(struct buf *out, const struct diff *diff, enum flame_side side)
{
	struct weight total = diff->totals[side].weight;
	size_t start = out->size;

	buf_printf(out, "# %s: %s, %" PRIu64 " samples of '%s', event count %" PRIu64,
		   side == FLAME_OLD ? "Old" : "New", diff_path(diff, side), total.samples,
		   diff_event(diff, side), total.period);
	if (side == FLAME_NEW && diff->kinds[0] == diff->kinds[1])
		buf_printf(out, " (%+.1f%%)",
			   weight_percent(total, diff->totals[FLAME_OLD].weight) - 100);
	escape_text_in_place(out, start);
	buf_putc(out, '\n');
}

static bool is_blurred_by_cuts(const struct diff *diff)
{
	vec_each(row, &diff->rows)
		if (row->children.doubt >= 1 && !row->self.doubt)
			return true;
	return false;
}

static void put_title(struct buf *out, const struct diff *diff, int dso_width)
{
	put_side(out, diff, FLAME_OLD);
	put_side(out, diff, FLAME_NEW);
	buf_printf(out,
		   "# Percentages are of %s. ~ marks a change within sampling noise\n"
		   "# (G-test, %g%% false alarms over all %zu tests).\n",
		   diff->of->absolute ? "the old total" : "each file's total",
		   100 * DIFF_FALSE_ALARM_RATE, diff->test_count);
	if (is_blurred_by_cuts(diff))
		buf_puts(out, "# In Children it also marks what cut stacks may have made.\n");
	buf_puts(out, "#\n");
	if (diff->has_chains)
		buf_puts(out, "# --------- Self ---------  ------- Children --------\n");
	buf_printf(out, "#    Old      New   Change %s  %-*s  Symbol\n",
		   diff->has_chains ? "     Old      New   Change " : "", dso_width,
		   "Shared Object");
}

static void put_measure(struct sink *sink, const struct diff_measure *measure)
{
	const enum flame_side sides[] = {FLAME_OLD, FLAME_NEW};
	double change = diff_change(measure);
	enum colour colour = !measure->is_real ? COLOUR_FAINT
			     : change > 0      ? COLOUR_RED
					       : COLOUR_GREEN;

	for (size_t i = 0; i < COUNT_OF(sides); i++)
		if (!diff_tally_is_empty(&measure->tallies[sides[i]]))
			buf_printf(&sink->buf, "%7.2f%% ", measure->percent[sides[i]]);
		else
			buf_puts(&sink->buf, "       - ");
	colour_begin(sink, colour);
	if (!diff_measure_is_empty(measure))
		buf_printf(&sink->buf, "%+8.2f%c", change, measure->is_real ? ' ' : '~');
	else
		buf_puts(&sink->buf, "       - ");
	colour_end(sink, colour);
}

static void put_text(const struct diff *diff, double percent_limit, struct sink *sink)
{
	size_t dso_width = strlen("Shared Object");
	struct buf *out = &sink->buf;

	vec_each(row, &diff->rows)
		if (is_shown(row, percent_limit))
			dso_width = MAX(dso_width, MIN(strlen(dso_of(row)), WIDEST_DSO));
	put_title(out, diff, (int)dso_width);
	vec_each(row, &diff->rows) {
		if (!is_shown(row, percent_limit))
			continue;
		put_measure(sink, &row->self);
		if (diff->has_chains)
			put_measure(sink, &row->children);
		size_t start = out->size;

		buf_printf(out, "  %-*s  %s", (int)dso_width, dso_of(row), row->name);
		escape_text_in_place(out, start);
		buf_putc(out, '\n');
		sink_commit(sink);
	}
	buf_putc(out, '\n');
}

static void add_measure(struct table *table, const struct diff_measure *measure)
{
	table_unsigned(table, measure->tallies[FLAME_OLD].weight.samples);
	table_unsigned(table, measure->tallies[FLAME_NEW].weight.samples);
	table_decimal(table, measure->percent[FLAME_OLD], 4);
	table_decimal(table, measure->percent[FLAME_NEW], 4);
	table_decimal(table, diff_change(measure), 4);
	table_decimal(table, measure->p_value, 9);
	table_bool(table, !measure->is_real);
}

static void add_rows(struct table *table, const struct diff *diff, double percent_limit)
{
	vec_each(row, &diff->rows) {
		if (!is_shown(row, percent_limit))
			continue;
		table_string(table, diff_event(diff, FLAME_NEW));
		table_string(table, row->name);
		table_string(table, row->dso);
		add_measure(table, &row->self);
		if (diff->has_chains)
			add_measure(table, &row->children);
		while (table->column)
			table_unknown(table);
	}
}

#define MEASURE_COLUMNS(of)                                                                     \
	"old_" of "_samples", "new_" of "_samples", "old_" of "_percent", "new_" of "_percent", \
		of "_change", of "_p_value", of "_noise"

void diff_print(const struct comparison *comparison, enum table_format format, double percent_limit,
		struct sink *sink)
{
	static const char *const columns[] = {"event", "symbol", "dso", MEASURE_COLUMNS("self"),
					      MEASURE_COLUMNS("children")};
	struct table table;

	if (format == TABLE_TEXT) {
		vec_each(diff, &comparison->diffs)
			put_text(diff, percent_limit, sink);
		return;
	}
	table_begin(&table, sink, format, columns, COUNT_OF(columns));
	vec_each(diff, &comparison->diffs)
		add_rows(&table, diff, percent_limit);
	table_end(&table);
}
