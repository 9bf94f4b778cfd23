#include "output/page/reclaim_page.h"

#include "analysis/spans/reclaim_summary.h"
#include "output/export/folded.h"
#include "output/json.h"
#include "output/page/page.h"

DECLARE_ASSET(reclaim_js);

enum { ROW_VALUES = 13 };

void reclaim_page_free(struct reclaim_page *page)
{
	vec_free(&page->origins);
	spool_free(&page->rows);
	buf_free(&page->gaps);
	intern_free(&page->texts);
	vec_free(&page->stack_texts);
	buf_free(&page->scratch);
}

static uint64_t since_origin(struct reclaim_page *page, uint32_t stream, uint64_t time)
{
	uint64_t origin = *vec_slot(&page->origins, stream);

	return origin && time > origin ? time - origin : 0;
}

void reclaim_page_observe(struct reclaim_page *page, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	uint32_t stream = resolved->stream->index;
	uint64_t *origin = vec_slot(&page->origins, stream);

	if (event->time == TIME_UNKNOWN)
		return;
	if (event->type == EVENT_SAMPLE) {
		*origin = *origin ? *origin : event->time;
		page->duration = MAX(page->duration, since_origin(page, stream, event->time));
	} else if (event_loses_samples(event)) {
		json_open(&page->gaps, NULL, '{');
		json_unsigned(&page->gaps, "time", since_origin(page, stream, event->time));
		json_string(&page->gaps, "text", gap_cause_name(event->gap.cause));
		buf_putc(&page->gaps, '}');
	}
}

static uint64_t text_id(struct reclaim_page *page, const char *text)
{
	return text ? intern_add_string(&page->texts, text) : RECLAIM_UNKNOWN;
}

static uint64_t stack_text_id(struct reclaim_page *page, uint32_t stack)
{
	if (stack == NO_ID)
		return RECLAIM_UNKNOWN;
	uint32_t *known = vec_slot(&page->stack_texts, stack);

	if (!*known) {
		page->scratch.size = 0;
		folded_put_stack(&page->scratch, session_locations(page->session),
				 session_stack(page->session, stack));
		*known = intern_add_string(&page->texts, buf_string(&page->scratch)) + 1;
	}
	return *known - 1;
}

/* In the order that readSpans() takes them. */
void reclaim_page_add(struct reclaim_page *page, const struct reclaim_span *row)
{
	const struct span *span = &row->span;
	const struct page_counts *pages = &row->pages;
	uint64_t moment = span->start != TIME_UNKNOWN ? span->start : span->end;
	uint64_t task = text_id(page, span_task_name(span, page->session, &page->scratch));
	uint64_t cgroup = text_id(page, reclaim_cgroup_name(row, page->session, &page->scratch));
	uint64_t stack = stack_text_id(page, span->stack);
	uint64_t gfp_flags = text_id(page, row->gfp_flags);
	const uint64_t values[ROW_VALUES] = {
		row->kind,
		moment == TIME_UNKNOWN ? 0 : since_origin(page, span->stream, moment),
		span_duration(span),
		row->order,
		pages->knows_scans ? both_types(pages->scanned) : RECLAIM_UNKNOWN,
		pages->knows_scans ? both_types(pages->reclaimed) : RECLAIM_UNKNOWN,
		pages->knows_scans ? pages->reclaimed[PAGES_ANON] : RECLAIM_UNKNOWN,
		pages->knows_writes ? page_counts_written(pages) : RECLAIM_UNKNOWN,
		task,
		cgroup,
		gfp_flags,
		stack,
		row->is_stall,
	};

	memcpy(spool_push(&page->rows, sizeof(values)), values, sizeof(values));
}

static void put_rows(struct spool *rows, struct buf *out, struct sink *sink)
{
	json_open(out, "rows", '[');
	for (; rows->count; spool_pop(rows)) {
		const int64_t *values = spool_peek(rows);

		json_open(out, NULL, '[');
		page_put_data(sink, out);
		for (size_t i = 0; i < ROW_VALUES; i++) {
			buf_put_signed(out, values[i]);
			buf_putc(out, i + 1 < ROW_VALUES ? ',' : ']');
		}
	}
	buf_putc(out, ']');
}

static void put_vmstat(struct buf *out, const struct session *session,
		       const struct reclaim_totals *totals)
{
	vmstat_checks checks = {0};

	reclaim_check_vmstat(session, totals, &checks);
	json_open(out, "vmstat", '[');
	vec_each(check, &checks) {
		json_open(out, NULL, '{');
		json_string(out, "counter", check->counter);
		json_string(out, "meaning", check->meaning);
		json_unsigned(out, "growth", check->growth);
		if (check->events != RECLAIM_UNKNOWN)
			json_unsigned(out, "events", check->events);
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
	vec_free(&checks);
}

static void put_pressure(struct reclaim_page *page, const struct stall_times *stalls,
			 struct buf *out)
{
	enum { MOST_CGROUPS = 100 };
	pressure_checks checks = {0};

	pressure_check(page->session, stalls, MOST_CGROUPS, &checks);
	json_string(out, "pressureCaveat", PRESSURE_CAVEAT);
	json_string(out, "pressureUnknown", pressure_why_unknown(page->session));
	json_open(out, "pressure", '[');
	vec_each(check, &checks) {
		json_open(out, NULL, '{');
		json_string(out, "name", pressure_name(check, page->session, &page->scratch));
		if (check->explained != RECLAIM_UNKNOWN)
			json_unsigned(out, "explained", check->explained);
		if (check->stalled != RECLAIM_UNKNOWN)
			json_unsigned(out, "stalled", check->stalled);
		if (pressure_unexplained(check) != RECLAIM_UNKNOWN)
			json_unsigned(out, "unexplained", pressure_unexplained(check));
		buf_putc(out, '}');
	}
	buf_putc(out, ']');
	vec_free(&checks);
}

void reclaim_page_write(struct reclaim_page *page, const struct reclaim_totals *totals,
			const struct stall_times *stalls, struct sink *sink)
{
	struct page frame = {"Page reclaim", page->session,
			     .scripts = {PAGE_SCRIPTS, ASSET(reclaim_js)}};
	SCOPED_BUF data = {0};

	page_begin(&frame, sink);
	json_open(&data, NULL, '{');
	json_unsigned(&data, "duration", page->duration);
	json_open(&data, "kinds", '[');
	for (enum reclaim_kind kind = 0; kind < RECLAIM_KIND_COUNT; kind++)
		json_string(&data, NULL, reclaim_kind_names[kind]);
	buf_putc(&data, ']');
	json_open(&data, "texts", '[');
	for (uint32_t id = 0; id < intern_count(&page->texts); id++)
		json_string(&data, NULL, intern_string(&page->texts, id));
	buf_putc(&data, ']');
	put_rows(&page->rows, &data, sink);
	json_open(&data, "gaps", '[');
	buf_put_bytes(&data, buf_bytes(&page->gaps));
	buf_putc(&data, ']');
	put_vmstat(&data, page->session, totals);
	put_pressure(page, stalls, &data);
	buf_putc(&data, '}');
	page_put_data(sink, &data);
	page_end(&frame, sink);
}
