/* Turns the readings of counters into figures: summed, scaled, averaged over runs, and related. */
#pragma once

#include "base/intern.h"
#include "event/counts.h"

enum stat_split { STAT_TOTAL, STAT_BY_CPU, STAT_BY_THREAD };

/* A mean and its spread, by Welford's method. All zeroes is empty. */
struct mean {
	uint64_t count;
	double value, squares;
};

/* The standard error of the mean, and that as a percentage of it: perf's "+-". */
double mean_error(const struct mean *mean);
double mean_error_percent(const struct mean *mean);

struct stat_metric {
	double value;
	const char *unit; /* NULL if there is no metric */
	int digits;
	bool is_percent;
};

struct stat_row {
	struct counted_event event; /* its state and reason are the row's */
	int32_t place;              /* the CPU or the thread; -1 in a total */
	const char *thread;

	struct mean count; /* in the event's unit, of the runs that measured it */
	struct mean enabled_ns, running_ns;
	struct mean covered_ns; /* the time that the count stands for */
	bool is_estimate;       /* scaled up from a part of that time */
	const char *omission;   /* "incomplete: what it lacks; why"; or NULL */
	struct stat_metric metrics[2];

	size_t order;
};

/* Set `split` and `unscaled`; the rest starts as zeroes. Owns its strings. */
struct stat_table {
	enum stat_split split;
	bool unscaled;

	VEC(struct stat_row) rows;
	struct mean elapsed_ns, user_ns, system_ns;

	struct intern keys;
	struct arena arena;
};

/* Adds one run. Every run must have the same events. */
void stat_table_add(struct stat_table *table, const struct counts *counts);

/* Marks the counts as lacking some tasks, unless `omission` is NULL. Call it after adding a run. */
void stat_table_note_omission(struct stat_table *table, const char *omission);

/* After the last run: orders the rows by event and place, and derives their metrics. */
void stat_table_finish(struct stat_table *table);

void stat_table_free(struct stat_table *table);
