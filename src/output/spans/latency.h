/* `sonde latency`: each span as it comes, or a summary at the end. */
#pragma once

#include "analysis/spans/latency.h"
#include "output/spans/span_rows.h"

/* Set the view, and leave the rest zero. */
struct latency_report {
	struct span_view *view;
	struct span_rows rows;
	struct span_tally all;
	struct span_ranking worst;
	span_history history;
	struct span_groups tasks, keys;
};

void latency_report_begin(struct latency_report *report, const struct session *session);
latency_fn latency_report_add;
void latency_report_finish(struct latency_report *report);
void latency_report_free(struct latency_report *report);
