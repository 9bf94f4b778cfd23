/* Counts in the three layouts of perf stat: text, separated values and JSON lines. */
#pragma once

#include "analysis/stat.h"
#include "base/buf.h"

struct stat_layout {
	const char *separator; /* NULL for text */
	bool json;
	bool group_digits;  /* in text, as the locale says */
	bool show_spread;   /* of several runs */
	const char *cgroup; /* or NULL */
	const char *title;  /* what was counted, such as "'ls -l'" */
};

static inline bool stat_layout_is_text(const struct stat_layout *layout)
{
	return !layout->separator && !layout->json;
}

/* The whole result. `after_intervals` gives separated values the first column that those had. */
void stat_write(struct buf *out, const struct stat_table *table, const struct stat_layout *layout,
		bool after_intervals);

/* The rows of an interval that ended at `time_ns`. `index` counts the intervals from 0. */
void stat_write_interval(struct buf *out, const struct stat_table *table,
			 const struct stat_layout *layout, uint64_t time_ns, uint64_t index);
