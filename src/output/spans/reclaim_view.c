#include "output/spans/reclaim_view.h"

#include "output/page/reclaim_page.h"
#include "output/script/script.h"
#include "output/spans/reclaim_rows.h"
#include "output/spans/reclaim_summary.h"

static const struct script_options other_events = {.nanoseconds = true, .hide_chains = true};

struct reclaim_view {
	struct span_view *options;
	struct session *session;
	struct reclaim *reclaim;
	struct span_rows rows;
	struct script_printer *printer; /* of the events that are no spans; or NULL */
	struct reclaim_summary summary;
	struct stall_times stalls;
	struct reclaim_page page;
};

static void take_span(void *context, const struct reclaim_span *row)
{
	struct reclaim_view *view = context;
	struct span_view *options = view->options;

	if (options->as_page || options->as_summary)
		stall_times_add(&view->stalls, row);
	if (options->kinds && !(options->kinds >> row->kind & 1))
		return;
	if (!span_choose(&options->choice, view->session, &row->span))
		view->summary.kinds[row->kind].left_out++;
	else if (options->as_page)
		reclaim_page_add(&view->page, row);
	else if (options->as_summary)
		reclaim_summary_add(&view->summary, row);
	else
		reclaim_put_row(&view->rows, row);
}

struct reclaim_view *reclaim_view_new(struct session *session, struct span_view *options)
{
	struct reclaim_view *view = NEW(struct reclaim_view);

	/* Shrinkers run by the thousand, and would be most of the page. */
	if (options->as_page && !options->kinds)
		options->kinds = ~(1U << RECLAIM_SLAB);
	view->options = options;
	view->summary.session = view->session = session;
	view->summary.worst_count = options->top;
	view->summary.chosen_kinds = options->kinds;
	view->reclaim = reclaim_new(session, take_span, view);
	view->page.session = session;
	if (options->as_page || options->as_summary)
		return view;
	reclaim_rows_begin(&view->rows, session, options->out, options->format);
	if (options->format == TABLE_TEXT)
		view->printer = script_text_new(session, &other_events, options->out);
	return view;
}

struct pairing *reclaim_view_pairing(struct reclaim_view *view)
{
	return reclaim_pairing(view->reclaim);
}

bool reclaim_view_shows_other_events(const struct span_view *options)
{
	return options->format == TABLE_TEXT && !options->choice.min_latency && !options->kinds;
}

static bool is_printed(const struct reclaim_view *view, const struct resolved_event *resolved)
{
	const struct span_choice *choice = &view->options->choice;

	return resolved->event->type == EVENT_GAP ||
	       (reclaim_view_shows_other_events(view->options) &&
		sample_passes(resolved, &choice->filter, view->session));
}

/* Its line must not overtake the spans that wait. */
static void print_in_turn(struct reclaim_view *view, const struct resolved_event *resolved)
{
	struct sink *out = view->options->out;
	size_t start = out->buf.size;

	out->holds_all = true;
	view->printer->print(view->printer, resolved);
	out->holds_all = false;
	pairing_defer_text(reclaim_pairing(view->reclaim), out, start);
	sink_commit(out);
}

void reclaim_view_add(struct reclaim_view *view, const struct resolved_event *resolved)
{
	if (view->options->as_page)
		reclaim_page_observe(&view->page, resolved);
	if (!reclaim_feed(view->reclaim, resolved) && view->printer && is_printed(view, resolved))
		print_in_turn(view, resolved);
}

void reclaim_view_carry(struct reclaim_view *view, struct compaction *compaction)
{
	assert(!view->options->as_page && !view->options->as_summary);
	reclaim_carry(view->reclaim, compaction);
	if (!view->printer)
		return;
	/* It keeps text by id. */
	view->printer->finish(view->printer);
	view->printer = script_text_new(view->session, &other_events, view->options->out);
}

void reclaim_view_finish(struct reclaim_view *view, bool has_failed)
{
	struct span_view *options = view->options;
	const struct reclaim_totals *totals = reclaim_totals(view->reclaim);

	reclaim_finish(view->reclaim);
	if (view->printer)
		view->printer->finish(view->printer);
	span_rows_end(&view->rows);
	if (options->as_page && !has_failed)
		reclaim_page_write(&view->page, totals, &view->stalls, options->out);
	else if (options->as_summary && !has_failed)
		reclaim_summary_write(&view->summary, totals, &view->stalls, options->format,
				      options->out);
	reclaim_free(view->reclaim);
	reclaim_summary_free(&view->summary);
	vec_free(&view->stalls.times);
	reclaim_page_free(&view->page);
	free(view);
}
