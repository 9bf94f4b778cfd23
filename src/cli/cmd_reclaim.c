#include <linux/perf_event.h>

#include "analysis/spans/pressure.h"
#include "analysis/spans/span_events.h"
#include "cli/record.h"
#include "cli/record_flags.h"
#include "cli/span_flags.h"
#include "live/reclaim_watch.h"
#include "record/host/cgroup.h"

static const char *const reclaim_events[] = {"vmscan:*", "compaction:mm_compaction_begin",
					     "compaction:mm_compaction_end", NULL};

static const struct sampling_options reclaim_sampling = {.fields = PERF_SAMPLE_CGROUP};

#define OPT_KINDS(view)                                             \
	OPT_CALLBACK(0, "kind", add_kinds, &(view)->kinds, "KINDS", \
		     "Only these kinds of span, such as direct,memcg")

static bool add_kinds(void *kinds, const char *text, struct error *err)
{
	SCOPED_STRING_LIST names = {0};

	string_list_split(&names, text, ",");
	vec_each(name, &names) {
		int kind = FIND_WORD(*name, reclaim_kind_names);

		if (kind < 0)
			return error_usage(err,
					   "'%s' is none of direct, kswapd, memcg, node, "
					   "memcg_softlimit, slab, compaction and throttled",
					   *name);
		*(unsigned *)kinds |= 1U << kind;
	}
	return true;
}

static bool check_events(const struct session *session, bool has_ended, struct error *err)
{
	return streams_have_events(session, reclaim_reads_event, "reclaim", has_ended, err);
}

static int report(int argc, char **argv)
{
	static const struct usage usage = {
		.command = "reclaim report",
		.synopsis = "[OPTION]... [FILE]...",
		.description =
			"Shows page reclaim in a perf.data or trace.dat: each begin and end as one line\n"
			"with its latency, among the other events; or a row for each span; or a summary.",
		.examples = "sonde reclaim report --summary\n"
			    "sonde reclaim report --kind direct --min-latency 10ms\n"
			    "sonde reclaim report --format csv web1.data web2.data > stalls.csv",
	};
	SCOPED_READING reading;
	struct span_flags flags;
	struct resolved_event resolved;
	const char *html = NULL;
	const struct option options[] = {
		OPT_GROUP(flags.row_options, NULL),
		OPT_KINDS(&flags.view),
		OPT_GROUP(flags.summary_options, NULL),
		OPT_STRING(0, "html", &html, "FILE", "Draw the summary in one offline page"),
		READING_OPTIONS(&reading),
		OPT_END,
	};

	reading_init(&reading);
	span_flags_init(&flags, &reading.out);
	if (!reading_parse(&reading, &usage, options, argc, argv))
		return cli_fail(&reading.err);
	if (html && flags.view.format != TABLE_TEXT) {
		error_usage(&reading.err, "--html and --format do not go together");
		return cli_fail(&reading.err);
	}
	span_flags_prepare(&flags, &reading);
	reading.options.redacts = html != NULL;
	if (!reading_open(&reading) || !check_events(reading.session, false, &reading.err) ||
	    !reading_open_output(&reading, html))
		return cli_fail(&reading.err);
	flags.view.as_page = html;
	struct reclaim_view *view = reclaim_view_new(reading.session, &flags.view);

	while (span_reading_next(&reading, reclaim_view_pairing(view), &resolved))
		reclaim_view_add(view, &resolved);
	reading.failed = reading.failed || !check_events(reading.session, true, &reading.err);
	reclaim_view_finish(view, reading.failed);
	return span_flags_finish(&flags, &reading);
}

static int record(int argc, char **argv)
{
	static const struct usage usage = {
		.command = "reclaim record",
		.synopsis = "[OPTION]... [--] [COMMAND [ARGUMENT]...]",
		.description =
			"Records every reclaim tracepoint that this kernel has, and /proc/vmstat and\n"
			"memory pressure at the start and the end. Without a command or a target, it\n"
			"records the whole system until Ctrl-C. -g adds stacks.",
		.examples = "sonde reclaim record --duration 10m\n"
			    "sonde reclaim record -g -- make -j8\n"
			    "sonde reclaim record -G system.slice/postgresql.service",
		.takes_command = true,
	};
	SCOPED_STRING_LIST cgroups = {0};
	SCOPED_STRING_LIST paths = {0};
	SCOPED_VEC VEC(struct watched_file) files = {0};
	struct arena names = {0};

	vec_push(&files, (struct watched_file){"/proc/vmstat", ATTACHMENT_VMSTAT_START,
					       ATTACHMENT_VMSTAT_END});
	vec_push(&files, (struct watched_file){MACHINE_PRESSURE_FILE, ATTACHMENT_PRESSURE_START,
					       ATTACHMENT_PRESSURE_END});
	/* All of them, because a task may move to any, as a command that sets its limit does. */
	pressure_files_of_cgroups(&cgroups, &paths);
	for (size_t i = 0; i < cgroups.count; i++) {
		char *start =
			arena_printf(&names, ATTACHMENT_PRESSURE_START "%s", cgroups.items[i]);
		char *end = arena_printf(&names, ATTACHMENT_PRESSURE_END "%s", cgroups.items[i]);

		vec_push(&files, (struct watched_file){paths.items[i], start, end});
	}
	const struct record_preset preset = {&usage,           reclaim_events,
					     reclaim_sampling, .all_cpus_by_default = true,
					     files.items,      files.count};
	int status = record_main(&preset, argc, argv);

	arena_free(&names);
	return status;
}

static int show_live(struct record_flags *record, struct span_flags *flags, uint64_t compact_bytes)
{
	const struct session_options session = {.jobs = 1, .only_chains = true};
	SCOPED_READING reading; /* for its output, and its notes at the end */
	struct capture_outcome outcome;
	struct live live;

	reading_init(&reading);
	flags->view.out = &reading.out;
	if (live_open(&live, &record->capture, &record->events, session, &reading.err))
		reading.failed = !reclaim_watch(&live, &flags->view, compact_bytes, &reading.err);
	reading.session = live.session;
	int status = live.session ? span_flags_finish(flags, &reading) : cli_fail(&reading.err);

	reading.session = NULL;
	live_close(&live, &outcome);
	command_end_say(&outcome.command, false);
	return status ? status : outcome.command.status;
}

static int watch(int argc, char **argv)
{
	static const struct usage usage = {
		.command = "reclaim watch",
		.synopsis = "[OPTION]... [--] [COMMAND [ARGUMENT]...]",
		.description =
			"Prints each reclaim span as it ends, and keeps none. Without a command or a\n"
			"target, it watches the whole system until Ctrl-C.",
		.examples = "sonde reclaim watch --kind direct,memcg --min-latency 5ms\n"
			    "sonde reclaim watch --format jsonl -p 4242",
		.takes_command = true,
	};
	SCOPED(record_flags_free) struct record_flags live;
	struct span_flags flags;
	uint64_t compact_bytes = LIVE_COMPACT_BYTES;
	const struct option options[] = {
		OPT_GROUP(flags.row_options, NULL),
		OPT_KINDS(&flags.view),
		OPT_CALLBACK(0, "renew-after", record_flags_set_size, &compact_bytes, "SIZE",
			     "Forget old stacks and files at this much (default: 8M)"),
		OPT_GROUP(live.target_options, "What to watch, if not the command"),
		OPT_GROUP(live.sampling_options, "Sampling"),
		OPT_END,
	};
	struct target *target = &live.capture.target;
	struct operands operands;
	struct error err;

	record_flags_init(&live);
	record_flags_keep_command_line(&live, &usage, argc, argv);
	span_flags_init(&flags, NULL);
	live.capture.sampling = reclaim_sampling;
	if (!options_parse(&usage, options, argc, argv, &operands, &err))
		return cli_fail(&err);
	target->all_cpus |= !operands.count && target_is_command(target);
	live.capture.command_stdout_to_stderr = flags.view.format != TABLE_TEXT;
	if (!record_flags_finish(&live, &operands, &err) ||
	    !record_flags_add_available(&live, reclaim_events, &err))
		return cli_fail(&err);
	return show_live(&live, &flags, compact_bytes);
}

static int run(int argc, char **argv)
{
	static const struct command recorder = {"record", "Record page reclaim", record};
	static const struct command reporter = {"report", "Show each stall, or a summary", report};
	static const struct command watcher = {"watch", "Show each stall as it happens", watch};
	static const struct command *const commands[] = {&recorder, &reporter, &watcher};

	return cli_dispatch("sonde reclaim", commands, COUNT_OF(commands), argc, argv);
}

const struct command command_reclaim = {"reclaim", "Record and explain stalls in page reclaim",
					run};
