/* `sonde latency`: each span as it comes, or a summary at the end. */
#pragma once

#include "analysis/spans/latency.h"
#include "output/table.h"

/* A summary lists `top` rows in each table. The session and the sink are borrowed. */
struct latency_report *latency_report_new(const struct session *session, struct sink *sink,
					  enum table_format format, bool is_summary, size_t top);

void latency_report_add(struct latency_report *report, const struct latency_span *row);

/* Ends the output. */
void latency_report_finish(struct latency_report *report);
void latency_report_free(struct latency_report *report);
