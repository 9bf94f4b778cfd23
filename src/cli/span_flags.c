#include "cli/span_flags.h"

#include <inttypes.h>

#include "base/format.h"
#include "event/scope.h"

static bool set_latency(void *ns, const char *text, struct error *err)
{
	return parse_duration(text, NS_PER_MS, ns) ||
	       error_usage(err, "'%s' is not a time such as 500us, 10ms or 1s", text);
}

void span_flags_init(struct span_flags *flags, struct sink *out)
{
	struct span_view *view = &flags->view;

	*flags = (struct span_flags){
		.view = {.top = 10, .out = out},
		.row_options = {OPT_FORMAT(&view->format),
				OPT_CALLBACK(
					0, "min-latency", set_latency, &view->choice.min_latency,
					"TIME",
					"Only spans this long or longer, such as 500us or 10ms")},
		.summary_options = {OPT_FLAG(0, "summary", &view->as_summary,
					     "Statistics in place of the rows"),
				    OPT_NUMBER(0, "top", &view->top, "N",
					       "Rows in each list of the summary (default: 10)")},
	};
}

void span_flags_prepare(struct span_flags *flags, struct reading *reading)
{
	reading_defer_filters(reading);
	flags->view.choice.filter = reading->after_pairing;
	reading->options.only_chains = !filter_chooses_code(&flags->view.choice.filter);
}

bool span_reading_next(struct reading *reading, struct pairing *pairing,
		       struct resolved_event *resolved)
{
	while (pairing_is_holding(pairing) && !reading->out.write_error) {
		enum step step = session_next(reading->session, resolved, &reading->err);

		pairing_end_wait(pairing);
		if (step != STEP_IDLE) {
			reading->failed |= step == STEP_FAILED;
			return step == STEP_EVENT;
		}
		sink_flush(&reading->out);
		pairing_begin_wait(pairing);
	}
	return reading_next(reading, resolved);
}

static void warn_of_scope(uint64_t count, const struct session *session)
{
	bool lacks_tasks = false, lacks_cpus = false;

	vec_each(stream, session_streams(session)) {
		struct scope scope = scope_of((*stream)->recording);

		lacks_tasks |= !scope.all_tasks;
		lacks_cpus |= !scope.all_cpus;
	}
	cli_say("warning: %" PRIu64 " span%s may have ended %s that was not recorded, and %s no "
		"time; record the whole system, with -a and without -p, -t, -C or -G",
		count, plural(count),
		!lacks_cpus   ? "in a task"
		: lacks_tasks ? "in a task or on a CPU"
			      : "on a CPU",
		count == 1 ? "has" : "have");
}

void span_flags_warn_of_hidden(const struct span_flags *flags)
{
	sink_flush(flags->view.out);
	if (flags->view.choice.hidden_incomplete)
		cli_say("warning: --min-latency also hid spans of unknown length: %" PRIu64,
			flags->view.choice.hidden_incomplete);
}

int span_flags_finish(const struct span_flags *flags, struct reading *reading)
{
	span_flags_warn_of_hidden(flags);
	if (flags->view.choice.out_of_scope)
		warn_of_scope(flags->view.choice.out_of_scope, reading->session);
	vec_each(kind, session_kinds(reading->session))
		if (kind->samples && kind->desc->class == EVENT_CLASS_TRACEPOINT &&
		    event_is_sampled(kind->desc, kind->period / kind->samples))
			cli_say("warning: %s was sampled (-c or -F), so it gives no times and "
				"its sums are too low; record it with -c 1",
				kind->name);
	return reading_finish(reading);
}
