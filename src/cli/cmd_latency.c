#include <sys/stat.h>
#include <unistd.h>

#include "cli/span_flags.h"
#include "cli/span_live.h"
#include "output/spans/latency.h"
#include "source/open.h"

static const struct usage usage = {
	.command = "latency",
	.synopsis = "--begin EVENT --end EVENT [OPTION]... [FILE... | -- COMMAND [ARGUMENT]...]",
	.description =
		"Pairs each begin event with its end, in the same thread or with the same --key,\n"
		"and shows the time between them. It reads recordings; with a command, a target\n"
		"or --duration it watches the events live.",
	.examples =
		"sonde latency --begin sys_enter_read --end sys_exit_read --summary\n"
		"sonde latency --begin block_rq_issue --end block_rq_complete --key dev,sector\n"
		"sonde latency --begin sched_waking --key pid --end sched_switch --end-key next_pid\n"
		"sonde latency --begin sys_enter_fsync --end sys_exit_fsync --min-latency 5ms -g -a",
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

static bool take_event(void *latency, const struct resolved_event *resolved, struct error *err)
{
	return latency_feed(latency, resolved, err);
}

static void carry(void *latency, struct compaction *compaction)
{
	latency_carry(latency, compaction);
}

static void tidy(void *latency)
{
	latency_forget_keys(latency);
}

/* Before the command runs, and not at the first event. */
static bool check_keys(const struct event_list *events, const struct latency_query *query,
		       struct reading *reading)
{
	const struct trace_catalog *catalog =
		stream_catalog(session_streams(reading->session)->items[0]);

	vec_each(spec, &events->specs) {
		const struct trace_format *format =
			trace_catalog_find(catalog, (uint32_t)spec->attr.config);

		if ((streq(spec->name, query->begin) &&
		     !latency_check_key(format, spec->name, &query->begin_keys, &reading->err)) ||
		    (streq(spec->name, query->end) &&
		     !latency_check_key(format, spec->name, &query->end_keys, &reading->err)))
			return false;
	}
	return true;
}

static int watch(struct span_live *live, struct reading *reading, struct span_flags *flags,
		 struct latency_query *query)
{
	const struct target *target = &live->record.capture.target;
	SCOPED(latency_report_free) struct latency_report report = {.view = &flags->view};
	bool is_one_event = streq(query->begin, query->end);

	if (!span_live_add_event(live, &query->begin, &reading->err) ||
	    (!is_one_event && !span_live_add_event(live, &query->end, &reading->err)))
		return cli_fail(&reading->err);
	query->end = is_one_event ? query->begin : query->end;
	latency_plan(span_live_plan(live), query, flags->view.choice.min_latency,
		     target_is_cpu_wide(target) && !target->cgroup);
	if (!span_live_open(live, reading) || !check_keys(&live->record.events, query, reading) ||
	    !span_live_start(live, reading))
		return span_live_finish(live, reading, cli_fail(&reading->err));
	struct latency *latency = latency_new(reading->session, query, latency_report_add, &report);
	struct span_watcher watcher = {latency_pairing(latency), take_event, .context = latency};

	if (!flags->view.as_summary) {
		watcher.carry = carry;
		watcher.tidy = tidy;
	}
	latency_report_begin(&report, reading->session);
	span_live_run(live, reading, watcher);
	if (!reading->failed) {
		pairing_finish(latency_pairing(latency));
		latency_report_finish(&report);
	}
	span_rows_end(&report.rows);
	latency_free(latency);
	return span_live_finish(live, reading, span_flags_finish(flags, reading));
}

static bool names_file(const char *word)
{
	struct stat status;
	struct error ignored;

	if (stat(word, &status) != 0)
		return streq(word, "-");
	if (!S_ISDIR(status.st_mode) && (!S_ISREG(status.st_mode) || access(word, X_OK) != 0))
		return true;
	struct source *source = recording_open(word, &ignored);

	if (source)
		source_close(source);
	return source;
}

/* "--" may stand before files too. */
static size_t count_command_words(int argc, char **argv)
{
	int first = 1;

	while (first < argc && !streq(argv[first++], "--"))
		continue;
	return first < argc && !names_file(argv[first]) ? (size_t)(argc - first) : 0;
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
	SCOPED(span_live_free) struct span_live live;
	SCOPED_READING reading;
	struct span_flags flags;
	SCOPED_STRING_LIST keys = {0};
	SCOPED_STRING_LIST end_keys = {0};
	struct latency_query query = {0};
	size_t command_words = count_command_words(argc, argv);
	struct operands operands;

	span_live_init(&live, &flags.view.choice);
	const struct option live_options[] = {
		span_live_short_option(&live, "pid"),  span_live_short_option(&live, "tid"),
		span_live_option(&live, "all-cpus"),   span_live_option(&live, "cgroup"),
		span_live_option(&live, "duration"),   span_live_option(&live, "g"),
		span_live_option(&live, "mmap-pages"), span_live_option(&live, "no-bpf"),
		OPT_GROUP(live.memory_options, NULL),  OPT_END,
	};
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
		OPT_GROUP(live_options, "Watching live"),
		READING_OPTIONS(&reading),
		OPT_END,
	};

	reading_init(&reading);
	span_flags_init(&flags, &reading.out);
	if (!options_parse(&usage, options, argc, argv, &operands, &reading.err))
		return cli_fail(&reading.err);
	query.begin_keys = keys;
	query.end_keys = end_keys.count ? end_keys : keys;
	bool is_live = command_words || span_live_is_aimed(&live);
	struct operands command = {operands.words + operands.count - command_words, command_words};

	reading_add_files(&reading,
			  (struct operands){operands.words, operands.count - command_words});
	if (!check_query(&query, &reading.err) ||
	    !(is_live ? span_live_aim(&live, &reading, &command, flags.view.format)
		      : span_live_check_unused(&live, &reading.err)))
		return cli_fail(&reading.err);
	span_flags_prepare(&flags, &reading);
	if (is_live)
		return watch(&live, &reading, &flags, &query);
	if (!reading_open(&reading) || !report(&reading, &flags.view, &query))
		return cli_fail(&reading.err);
	return span_flags_finish(&flags, &reading);
}

const struct command command_latency = {"latency", "Show the time between two events", run};
