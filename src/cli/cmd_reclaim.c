#include <linux/perf_event.h>

#include "analysis/spans/pressure.h"
#include "analysis/spans/reclaim_events.h"
#include "cli/record.h"
#include "cli/span_flags.h"
#include "cli/span_live.h"
#include "output/spans/reclaim_view.h"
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

static bool take_event(void *view, const struct resolved_event *resolved, struct error *err)
{
	(void)err;
	reclaim_view_add(view, resolved);
	return true;
}

static void carry(void *view, struct compaction *compaction)
{
	reclaim_view_carry(view, compaction);
}

/* Rows need only some of the events, and each of the others would cost time. */
static bool choose_events(struct span_live *live, const struct span_view *view, struct error *err)
{
	const struct reclaim_wishes wishes = {view->kinds, view->choice.min_latency,
					      reclaim_view_shows_other_events(view)};
	SCOPED_VEC reclaim_event_names names = {0};

	reclaim_name_events(&names);
	if (!record_flags_add_available(
		    &live->record, wishes.shows_other_events ? reclaim_events : names.items, err))
		return false;
	reclaim_plan(span_live_plan(live), &wishes);
	return true;
}

static int show_live(struct span_live *live, struct span_flags *flags, struct reading *reading)
{
	reading->inlines = false;
	reading->options.only_chains = true;
	if (!span_live_open(live, reading) || !span_live_start(live, reading))
		return span_live_finish(live, reading, cli_fail(&reading->err));
	struct reclaim_view *view = reclaim_view_new(reading->session, &flags->view);

	span_live_run(live, reading,
		      (struct span_watcher){reclaim_view_pairing(view), take_event, carry,
					    .context = view});
	reclaim_view_finish(view, reading->failed);
	return span_live_finish(live, reading, span_flags_finish(flags, reading));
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
	SCOPED(span_live_free) struct span_live live;
	SCOPED_READING reading; /* for its output, and its notes at the end */
	struct span_flags flags;
	const struct option options[] = {
		OPT_GROUP(flags.row_options, NULL),
		OPT_KINDS(&flags.view),
		OPT_GROUP(live.memory_options, NULL),
		OPT_GROUP(live.record.target_options, "What to watch, if not the command"),
		OPT_GROUP(live.record.sampling_options, "Sampling"),
		OPT_END,
	};
	struct operands operands;

	reading_init(&reading);
	span_live_init(&live, &flags.view.choice);
	span_flags_init(&flags, &reading.out);
	live.record.capture.sampling = reclaim_sampling;
	if (!options_parse(&usage, options, argc, argv, &operands, &reading.err) ||
	    !span_live_aim(&live, &reading, &operands, flags.view.format) ||
	    !choose_events(&live, &flags.view, &reading.err))
		return cli_fail(&reading.err);
	return show_live(&live, &flags, &reading);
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
