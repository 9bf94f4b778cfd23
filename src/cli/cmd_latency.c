#include "cli/span_flags.h"
#include "output/spans/latency.h"

static const struct usage usage = {
	.command = "latency",
	.synopsis = "--begin EVENT --end EVENT [OPTION]... [FILE]...",
	.description =
		"Pairs each begin event with its end, in the same thread or with the same --key,\n"
		"and shows the time between them.",
	.examples =
		"sonde latency --begin sys_enter_read --end sys_exit_read --summary\n"
		"sonde latency --begin block_rq_issue --end block_rq_complete --key dev,sector\n"
		"sonde latency --begin sched_waking --key pid --end sched_switch --end-key next_pid",
};

static bool report(struct reading *reading, struct span_view *view,
		   const struct latency_query *query)
{
	SCOPED(latency_report_free) struct latency_report report = {.view = view};
	struct latency *latency = latency_new(reading->session, query, latency_report_add, &report);
	struct resolved_event resolved;
	bool ok = latency_check(latency, false, &reading->err);

	if (ok)
		latency_report_begin(&report, reading->session);
	while (ok && span_reading_next(reading, latency_pairing(latency), &resolved))
		ok = latency_feed(latency, &resolved, &reading->err);
	ok = ok && !reading->failed && latency_check(latency, true, &reading->err);
	if (ok) {
		pairing_finish(latency_pairing(latency));
		latency_report_finish(&report);
	}
	latency_free(latency);
	return ok;
}

static bool check_query(const struct latency_query *query, struct error *err)
{
	if (!query->begin || !query->end)
		return error_usage(err, "name both events, with --begin EVENT and --end EVENT");
	return query->begin_keys.count == query->end_keys.count ||
	       error_usage(err, "--end-key must name as many fields as --key");
}

static int run(int argc, char **argv)
{
	SCOPED_READING reading;
	struct span_flags flags;
	SCOPED_STRING_LIST keys = {0};
	SCOPED_STRING_LIST end_keys = {0};
	struct latency_query query = {0};
	const struct option options[] = {
		OPT_STRING(0, "begin", &query.begin, "EVENT", "The event that begins a span"),
		OPT_STRING(0, "end", &query.end, "EVENT", "The event that ends it"),
		OPT_STRING_LIST(0, "key", &keys, "FIELDS",
				"Pair by these fields, or tid, pid or cpu (default: by thread)"),
		OPT_STRING_LIST(0, "end-key", &end_keys, "FIELDS",
				"Their names in the end event, if those differ"),
		OPT_FLAG(0, "nested", &query.nests, "Spans may nest, as recursive calls do"),
		OPT_GROUP(flags.row_options, NULL),
		OPT_GROUP(flags.summary_options, NULL),
		READING_OPTIONS(&reading),
		OPT_END,
	};

	reading_init(&reading);
	span_flags_init(&flags, &reading.out);
	if (!reading_parse(&reading, &usage, options, argc, argv))
		return cli_fail(&reading.err);
	query.begin_keys = keys;
	query.end_keys = end_keys.count ? end_keys : keys;
	span_flags_prepare(&flags, &reading);
	if (!check_query(&query, &reading.err) || !reading_open(&reading) ||
	    !report(&reading, &flags.view, &query))
		return cli_fail(&reading.err);
	return span_flags_finish(&flags, &reading);
}

const struct command command_latency = {"latency", "Show the time between two events", run};
