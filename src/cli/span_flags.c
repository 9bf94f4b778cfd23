#include "cli/span_flags.h"

#include <inttypes.h>

static bool set_latency(void *ns, const char *text, struct error *err)
{
	return parse_duration(text, NS_PER_MS, ns) ||
	       error_usage(err, "'%s' is not a time such as 500us, 10ms or 1s", text);
}

void span_flags_init(struct span_flags *flags)
{
	*flags = (struct span_flags){
		.top = 10,
		.row_options =
			{
				OPT_CALLBACK(0, "format", table_format_parse, &flags->format,
					     "FORMAT", "text (default), csv, tsv or jsonl"),
				OPT_CALLBACK(
					0, "min-latency", set_latency, &flags->min_latency, "TIME",
					"Only spans this long or longer, such as 500us or 10ms"),
			},
		.summary_options =
			{
				OPT_FLAG(0, "summary", &flags->summary,
					 "Statistics in place of the rows"),
				OPT_NUMBER(0, "top", &flags->top, "N",
					   "Rows in each list of the summary (default: 10)"),
			},
	};
}

void span_flags_prepare(struct span_flags *flags, struct reading *reading)
{
	reading_defer_filters(reading);
	flags->filter = reading->after_pairing;
	reading->options.only_chains = !filter_chooses_code(&flags->filter);
}

bool span_flags_choose(struct span_flags *flags, const struct session *session,
		       const struct span *span)
{
	if (!span_passes(span, &flags->filter, session))
		return false;
	if (span->status == SPAN_OK)
		return span_duration(span) >= flags->min_latency;
	flags->hidden_incomplete += flags->min_latency != 0;
	return !flags->min_latency;
}

int span_flags_finish(const struct span_flags *flags, struct reading *reading)
{
	sink_flush(&reading->out);
	if (flags->hidden_incomplete)
		cli_say("warning: --min-latency also hid spans of unknown length: %" PRIu64,
			flags->hidden_incomplete);
	vec_each(kind, &reading->session->kinds)
		if (kind->samples && kind->desc->class == EVENT_CLASS_TRACEPOINT &&
		    event_is_sampled(kind->desc, kind->period / kind->samples))
			cli_say("warning: %s was sampled (-c or -F), so it gives no times and "
				"its sums are too low; record it with -c 1",
				kind->name);
	return reading_finish(reading);
}
