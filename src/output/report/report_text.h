/* `sonde report --stdio`, in perf's layout. */
#pragma once

#include "output/report/call_graph_text.h"
#include "output/report/report_columns.h"

struct report_options {
	bool children; /* where there are call chains */
	bool show_samples, show_period;
	bool relative; /* percentages are of what the filters let through */
	bool quiet;    /* no comment lines */
	bool hide_unresolved;
	bool is_live;          /* weights have faded, so they are no counts */
	uint64_t most_rows;    /* of each table; 0 for all */
	const char *separator; /* between columns, in place of alignment; or NULL */
	double percent_limit;
	uint32_t max_stack;
	struct graph_options graph;
	struct report_columns columns; /* none for the usual ones */
};

/* One table for each kind of event that has samples, or one for all if `event` is a key. */
void report_print(struct profile *profile, const struct report_options *options, struct sink *sink);
