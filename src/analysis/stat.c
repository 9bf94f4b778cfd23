#include "analysis/stat.h"

#include <linux/perf_event.h>
#include <math.h>

#include "analysis/stat_metrics.h"

/* One run's readings for one row. */
struct sum {
	size_t readings;
	const char *failure;
	double value, enabled, running;
	double scaled, enabled_where_run;
};

typedef VEC(struct sum) sum_list;

static void mean_add(struct mean *mean, double value)
{
	double distance = value - mean->value;

	mean->value += distance / (double)++mean->count;
	mean->squares += distance * (value - mean->value);
}

double mean_error(const struct mean *mean)
{
	double count = (double)mean->count;

	return count > 1 ? sqrt(mean->squares / (count - 1) / count) : 0;
}

double mean_error_percent(const struct mean *mean)
{
	return mean->value > 0 ? 100 * mean_error(mean) / mean->value : 0;
}

static const char *keep(struct stat_table *table, const char *text)
{
	return text ? arena_strdup(&table->arena, text) : NULL;
}

static uint32_t find_row(struct stat_table *table, const struct counts *counts,
			 const struct count_reading *reading)
{
	const int32_t places[] = {
		[STAT_TOTAL] = -1, [STAT_BY_CPU] = reading->cpu, [STAT_BY_THREAD] = reading->tid};
	const int32_t key[] = {(int32_t)reading->event, places[table->split]};
	uint32_t id = intern_add(&table->keys, key, sizeof(key));

	if (id == table->rows.count) {
		struct stat_row row = {.event = counts->events.items[reading->event],
				       .place = key[1],
				       .thread = keep(table, reading->thread),
				       .order = reading->event};

		row.event.name = keep(table, row.event.name);
		row.event.unit = keep(table, row.event.unit);
		row.event.reason = keep(table, row.event.reason);
		row.event.core_kind = keep(table, row.event.core_kind);
		vec_push(&table->rows, row);
	}
	return id;
}

static void sum_add(struct sum *sum, const struct count_reading *reading)
{
	double value = (double)reading->value, enabled = (double)reading->enabled_ns;
	double running = (double)reading->running_ns;

	sum->readings++;
	if (reading->failure)
		sum->failure = reading->failure;
	sum->value += value;
	sum->enabled += enabled;
	sum->running += running;
	if (running > 0) {
		sum->scaled += running < enabled ? value * enabled / running : value;
		sum->enabled_where_run += enabled;
	}
}

/* An event that has no counter still gets a row, at every place. */
static void add_rows_of_absent_events(struct stat_table *table, const struct counts *counts,
				      sum_list *sums)
{
	SCOPED_FREE bool *is_read = xcalloc(counts->events.count + 1, sizeof(*is_read));

	vec_each(reading, &counts->readings)
		is_read[reading->event] = true;
	for (uint32_t event = 0; event < counts->events.count; event++) {
		struct count_reading absent = {.event = event, .cpu = -1, .tid = -1};

		if (is_read[event])
			continue;
		if (!counts->readings.count)
			find_row(table, counts, &absent);
		vec_each(reading, &counts->readings) {
			absent = *reading;
			absent.event = event;
			find_row(table, counts, &absent);
		}
	}
	if (table->rows.count)
		(void)vec_slot(sums, table->rows.count - 1);
}

/* "cpu_core/cycles/u" and "cpu_atom/cycles/u" are one event on two kinds of core. */
static bool are_siblings(const struct stat_row *a, const struct stat_row *b)
{
	return a->place == b->place && a->event.core_kind && b->event.core_kind &&
	       streq(strchrnul(a->event.name, '/'), strchrnul(b->event.name, '/'));
}

/*
 * A confined counter also stands still while its task runs elsewhere, and nothing is missed then.
 * Only the time in which it ran on no kind of core was lost to sharing.
 */
static double confined_factor(const struct stat_table *table, const struct counts *counts,
			      const sum_list *sums, size_t index)
{
	const struct stat_row *rows = table->rows.items;
	SCOPED(intern_free) struct intern kinds = {0};
	double running = 0;
	size_t siblings = 0, kind_count;

	for (size_t i = 0; rows[index].event.core_kind && i < sums->count; i++) {
		if (sums->items[i].readings && are_siblings(&rows[index], &rows[i])) {
			intern_add_string(&kinds, rows[i].event.core_kind);
			running += sums->items[i].running;
			siblings++;
		}
	}
	kind_count = intern_count(&kinds);
	if (!siblings || kind_count != counts->core_kinds)
		return 1;
	/* The event may have been given several times, as in several groups. */
	running *= (double)kind_count / (double)siblings;
	return running > 0 ? MAX(1, sums->items[index].enabled / running) : (double)INFINITY;
}

static const char *why_not_counted(const struct counted_event *event, const struct sum *sum,
				   double factor)
{
	if (!sum->readings)
		return "it does not exist on these CPUs";
	if (sum->failure)
		return sum->failure;
	if (sum->enabled > 0 && sum->running == 0 && factor > 1)
		return "it never got a hardware counter; count fewer events or smaller groups, run "
		       "for longer, or free a counter with sysctl kernel.nmi_watchdog=0";
	return event->zero_is_blind && sum->value == 0 ? event->reason : NULL;
}

/* `factor` is the time that the count should cover, over the time that it did. */
static void row_add(struct stat_table *table, struct stat_row *row,
		    const struct counted_event *event, const struct sum *sum, double factor)
{
	const char *reason = event->state == COUNT_MEASURED ? why_not_counted(event, sum, factor)
							    : event->reason;
	double value = sum->value, covered = sum->running;

	mean_add(&row->enabled_ns, sum->enabled);
	mean_add(&row->running_ns, sum->running);
	if (reason) {
		if (!row->count.count) {
			row->event.state = MAX(event->state, COUNT_NOT_COUNTED);
			row->event.reason = keep(table, reason);
		}
		return;
	}
	if (!table->unscaled && factor > 1 && sum->running > 0) {
		/* Each counter has its own scale, and stands in for any that starved. */
		value = event->is_confined ? value * factor
					   : sum->scaled * sum->enabled / sum->enabled_where_run;
		covered *= factor;
		row->is_estimate = true;
	}
	row->event.state = COUNT_MEASURED;
	mean_add(&row->count, value * event->scale);
	mean_add(&row->covered_ns, covered);
}

void stat_table_add(struct stat_table *table, const struct counts *counts)
{
	SCOPED_VEC sum_list sums = {0};

	vec_each(reading, &counts->readings) {
		uint32_t row = find_row(table, counts, reading);

		sum_add(vec_slot(&sums, row), reading);
	}
	add_rows_of_absent_events(table, counts, &sums);
	for (size_t i = 0; i < sums.count; i++) {
		struct stat_row *row = &table->rows.items[i];
		const struct counted_event *event = &counts->events.items[row->order];
		const struct sum *sum = &sums.items[i];
		double factor = sum->running > 0 ? sum->enabled / sum->running : (double)INFINITY;

		if (event->is_confined)
			factor = confined_factor(table, counts, &sums, i);
		row_add(table, row, event, sum, factor);
	}
	mean_add(&table->elapsed_ns, (double)counts->elapsed_ns);
	if (counts->has_usage) {
		mean_add(&table->user_ns, (double)counts->user_ns);
		mean_add(&table->system_ns, (double)counts->system_ns);
	}
}

/* Such as duration_time and user_time, which come from no counter. */
static bool is_timer(const struct counted_event *event)
{
	return event->type == PERF_TYPE_SOFTWARE && event->config == PERF_COUNT_SW_DUMMY;
}

void stat_table_note_omission(struct stat_table *table, const char *omission)
{
	const char *text =
		omission ? arena_printf(&table->arena, "incomplete: %s", omission) : NULL;

	vec_each(row, &table->rows)
		if (!row->omission && row->event.state == COUNT_MEASURED && !is_timer(&row->event))
			row->omission = text;
}

static int compare_by_place(const void *left, const void *right)
{
	const struct stat_row *a = left, *b = right;

	return a->place != b->place ? COMPARE(a->place, b->place) : COMPARE(a->order, b->order);
}

static int compare_by_event(const void *left, const void *right)
{
	const struct stat_row *a = left, *b = right;

	return a->order != b->order ? COMPARE(a->order, b->order) : COMPARE(a->place, b->place);
}

void stat_table_finish(struct stat_table *table)
{
	struct stat_row *rows = table->rows.items;

	vec_sort(&table->rows, compare_by_place);
	for (size_t first = 0, end = 0; first < table->rows.count; first = end) {
		while (end < table->rows.count && rows[end].place == rows[first].place)
			end++;
		stat_metrics_derive(&rows[first], end - first, table->elapsed_ns.value);
	}
	vec_each(row, &table->rows)
		if (row->omission)
			memset(row->metrics, 0, sizeof(row->metrics));
	vec_sort(&table->rows, compare_by_event);
}

void stat_table_free(struct stat_table *table)
{
	vec_free(&table->rows);
	intern_free(&table->keys);
	arena_free(&table->arena);
}
