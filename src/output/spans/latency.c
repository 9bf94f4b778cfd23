#include "output/spans/latency.h"

#include <inttypes.h>

#include "output/spans/span_summary.h"

void latency_report_begin(struct latency_report *report, const struct session *session)
{
	static const char *const columns[] = {SPAN_IDENTITY_COLUMNS, "key", "status",
					      SPAN_ORIGIN_COLUMNS};
	const struct span_view *view = report->view;

	span_rows_begin(&report->rows, session, view->out,
			view->as_summary ? TABLE_TEXT : view->format, columns, COUNT_OF(columns));
}

static void put_line(struct span_rows *rows, const struct latency_span *row)
{
	span_start_line(rows, &row->span, "span");
	span_put_text(&rows->sink->buf, "key", row->key);
	span_end_line(rows, &row->span);
}

void latency_report_add(void *context, const struct latency_span *row)
{
	struct latency_report *report = context;
	const struct span *span = &row->span;
	struct span_rows *rows = &report->rows;

	if (!span_choose(&report->view->choice, rows->session, span))
		return;
	if (report->view->as_summary) {
		span_tally_add(&report->all, span);
		span_ranking_add(&report->worst, report->view->top, span, sizeof(*row));
		span_history_add(&report->history, span);
		span_groups_add(&report->tasks, span_task_name(span, rows->session, &rows->scratch),
				span);
		if (row->key)
			span_groups_add(&report->keys, row->key, span);
	} else if (report->view->format == TABLE_TEXT) {
		put_line(rows, row);
	} else {
		span_put_identity(rows, span);
		table_string(&rows->table, row->key);
		table_string(&rows->table, span_status_names[span->status]);
		span_put_origin(rows, span);
	}
}

static void put_groups(const char *noun, struct span_groups *groups, size_t limit,
		       struct sink *sink)
{
	const char *const columns[] = {noun, SUMMARY_BRIEF_COLUMNS};
	SCOPED_FREE uint32_t *ids = span_groups_rank(groups);
	struct table table;

	if (!groups->tallies.count)
		return;
	buf_printf(&sink->buf, "\nBy %s\n", noun);
	table_begin(&table, sink, TABLE_TEXT, columns, COUNT_OF(columns));
	for (size_t i = 0; i < MIN(groups->tallies.count, limit); i++) {
		table_string(&table, intern_string(&groups->names, ids[i]));
		summary_put_brief(&table, &groups->tallies.items[ids[i]], 6);
	}
	table_end(&table);
	summary_put_rest(&sink->buf, groups->tallies.count, limit);
}

static void write_summary(struct latency_report *report, struct sink *sink)
{
	struct buf *out = &sink->buf;

	buf_printf(out, "Spans: %" PRIu64 "\n", report->all.count);
	summary_put_tally(out, &report->all);
	summary_put_histogram(out, "Latency histogram", &report->all);
	summary_put_timelines(out, "Timeline", report->rows.session, &report->history);
	buf_puts(out, report->worst.spans.count ? "\nLongest spans\n" : "");
	vec_each(span, &report->worst.spans)
		put_line(&report->rows, CONTAINER_OF(*span, struct latency_span, span));
	put_groups("task", &report->tasks, report->view->top, sink);
	put_groups("key", &report->keys, report->view->top, sink);
}

void latency_report_finish(struct latency_report *report)
{
	static const char *const columns[] = {SUMMARY_FULL_COLUMNS};
	struct span_rows *rows = &report->rows;

	if (report->view->as_summary && report->view->format == TABLE_TEXT) {
		write_summary(report, rows->sink);
	} else if (report->view->as_summary) {
		table_begin(&rows->table, rows->sink, report->view->format, columns,
			    COUNT_OF(columns));
		summary_put_full(&rows->table, &report->all);
	}
}

void latency_report_free(struct latency_report *report)
{
	span_rows_end(&report->rows);
	vec_free(&report->all.times);
	span_ranking_free(&report->worst);
	span_history_free(&report->history);
	span_groups_free(&report->tasks);
	span_groups_free(&report->keys);
}
