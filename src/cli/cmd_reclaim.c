#include <linux/perf_event.h>

#include "analysis/spans/scope.h"
#include "analysis/spans/vmstat.h"
#include "cli/command_end.h"
#include "cli/record.h"
#include "cli/record_flags.h"
#include "cli/span_flags.h"
#include "output/page/reclaim_page.h"
#include "output/script/script.h"
#include "output/spans/reclaim_rows.h"
#include "output/spans/reclaim_summary.h"
#include "record/host/pressure_files.h"

static const char *const reclaim_events[] = {"vmscan:*", "compaction:mm_compaction_begin",
					     "compaction:mm_compaction_end", NULL};

static const struct sampling_options reclaim_sampling = {.fields = PERF_SAMPLE_CGROUP};

/* Where the spans go. */
struct viewer {
	struct span_flags flags;
	unsigned kinds; /* a set of enum reclaim_kind; empty for all */
	struct session *session;
	struct span_rows rows;
	struct reclaim_summary summary;
	struct stall_times stalls;
	struct reclaim_page *page;      /* or NULL */
	struct script_printer *printer; /* of the events that are no spans; or NULL */
	bool shows_other_events;
	struct capture *capture; /* when live */
};

#define OPT_KINDS(viewer)                                             \
	OPT_CALLBACK(0, "kind", add_kinds, &(viewer)->kinds, "KINDS", \
		     "Only these kinds of span, such as direct,memcg")

static bool add_kinds(void *kinds, const char *text, struct error *err)
{
	SCOPED_STRING_LIST names = {0};

	string_list_split(&names, text, ",");
	vec_each(name, &names) {
		enum reclaim_kind kind = 0;

		while (kind < RECLAIM_KIND_COUNT && !streq(*name, reclaim_kind_name(kind)))
			kind++;
		if (kind == RECLAIM_KIND_COUNT)
			return error_usage(err,
					   "'%s' is none of direct, kswapd, memcg, node, "
					   "memcg_softlimit, slab, compaction and throttled",
					   *name);
		*(unsigned *)kinds |= 1U << kind;
	}
	return true;
}

static void viewer_free(struct viewer *viewer)
{
	reclaim_summary_free(&viewer->summary);
	stall_times_free(&viewer->stalls);
	reclaim_page_free(viewer->page);
}

static void take_span(void *context, const struct reclaim_span *row)
{
	struct viewer *viewer = context;

	if (viewer->page || viewer->flags.summary)
		stall_times_add(&viewer->stalls, row);
	if (viewer->kinds && !(viewer->kinds >> row->kind & 1))
		return;
	if (!span_flags_choose(&viewer->flags, viewer->session, &row->span))
		viewer->summary.kinds[row->kind].left_out++;
	else if (viewer->page)
		reclaim_page_add(viewer->page, row);
	else if (viewer->flags.summary)
		reclaim_summary_add(&viewer->summary, row);
	else
		reclaim_put_row(&viewer->rows, row);
}

static bool is_printed(const struct viewer *viewer, const struct resolved_event *resolved)
{
	return resolved->event->type == EVENT_GAP ||
	       (viewer->shows_other_events &&
		sample_passes(resolved, &viewer->flags.filter, viewer->session));
}

/* Its line must not overtake the spans that wait. */
static void print_in_turn(struct viewer *viewer, struct sink *out, struct pairing *pairing,
			  const struct resolved_event *resolved)
{
	size_t start = out->buf.size;

	out->holds_all = true;
	viewer->printer->print(viewer->printer, resolved);
	out->holds_all = false;
	pairing_defer_text(pairing, out, start);
	sink_commit(out);
}

static void read_spans(struct viewer *viewer, struct reading *reading, struct reclaim *reclaim)
{
	const struct script_options script = {.nanoseconds = true, .hide_chains = true};
	struct span_flags *flags = &viewer->flags;
	bool shows_rows = !flags->summary && !viewer->page;
	struct pairing *pairing = reclaim_pairing(reclaim);
	struct resolved_event resolved;

	viewer->session = reading->session;
	viewer->summary.session = reading->session;
	viewer->summary.worst_count = flags->top;
	viewer->summary.chosen_kinds = viewer->kinds;
	if (shows_rows)
		reclaim_rows_begin(&viewer->rows, reading->session, &reading->out, flags->format);
	if (shows_rows && flags->format == TABLE_TEXT)
		viewer->printer = script_text_new(reading->session, &script, &reading->out);
	while (span_reading_next(reading, pairing, &resolved)) {
		if (viewer->capture)
			capture_observe(viewer->capture, &resolved);
		if (viewer->page)
			reclaim_page_observe(viewer->page, &resolved);
		if (!reclaim_feed(reclaim, &resolved) && viewer->printer &&
		    is_printed(viewer, &resolved))
			print_in_turn(viewer, &reading->out, pairing, &resolved);
	}
	reclaim_finish(reclaim);
	if (viewer->printer)
		viewer->printer->finish(viewer->printer);
	span_rows_end(&viewer->rows);
}

static bool check_events(const struct session *session, bool has_ended, struct error *err)
{
	return streams_have_events(session, reclaim_reads_event, "reclaim", has_ended, err);
}

static int write_report(struct viewer *viewer, struct reading *reading)
{
	struct reclaim *reclaim = reclaim_new(reading->session, take_span, viewer);
	const struct reclaim_totals *totals = reclaim_totals(reclaim);
	const struct span_flags *flags = &viewer->flags;

	viewer->shows_other_events = !flags->min_latency && !viewer->kinds;
	/* Shrinkers run by the thousand, and would be most of the page. */
	if (viewer->page && !viewer->kinds)
		viewer->kinds = ~(1U << RECLAIM_SLAB);
	read_spans(viewer, reading, reclaim);
	reading->failed = reading->failed || !check_events(reading->session, true, &reading->err);
	if (viewer->page && !reading->failed)
		reclaim_page_write(viewer->page, totals, &viewer->stalls, &reading->out);
	else if (flags->summary && !reading->failed)
		reclaim_summary_write(&viewer->summary, totals, &viewer->stalls, flags->format,
				      &reading->out);
	reclaim_free(reclaim);
	return span_flags_finish(flags, reading);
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
	SCOPED(viewer_free) struct viewer viewer = {0};
	struct span_flags *flags = &viewer.flags;
	const char *html = NULL;
	const struct option options[] = {
		OPT_GROUP(flags->row_options, NULL),
		OPT_KINDS(&viewer),
		OPT_GROUP(flags->summary_options, NULL),
		OPT_STRING(0, "html", &html, "FILE", "Draw the summary in one offline page"),
		READING_OPTIONS(&reading),
		OPT_END,
	};

	reading_init(&reading);
	span_flags_init(flags);
	if (!reading_parse(&reading, &usage, options, argc, argv))
		return cli_fail(&reading.err);
	if (html && flags->format != TABLE_TEXT) {
		error_usage(&reading.err, "--html and --format do not go together");
		return cli_fail(&reading.err);
	}
	span_flags_prepare(flags, &reading);
	reading.options.redacts = html != NULL;
	if (!reading_open(&reading) || !check_events(reading.session, false, &reading.err) ||
	    !reading_open_output(&reading, html))
		return cli_fail(&reading.err);
	if (html)
		viewer.page = reclaim_page_new(reading.session);
	return write_report(&viewer, &reading);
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
	VEC(struct watched_file) files = {0};
	struct arena names = {0};

	vec_push(&files, (struct watched_file){"/proc/vmstat", ATTACHMENT_VMSTAT_START,
					       ATTACHMENT_VMSTAT_END});
	vec_push(&files, (struct watched_file){MACHINE_PRESSURE_FILE, ATTACHMENT_PRESSURE_START,
					       ATTACHMENT_PRESSURE_END});
	/* All of them, because a task may move to any, as a command that sets its limit does. */
	pressure_files_of_cgroups(&cgroups, &paths);
	for (size_t i = 0; i < cgroups.count; i++)
		vec_push(&files,
			 (struct watched_file){paths.items[i],
					       arena_printf(&names, ATTACHMENT_PRESSURE_START "%s",
							    cgroups.items[i]),
					       arena_printf(&names, ATTACHMENT_PRESSURE_END "%s",
							    cgroups.items[i])});
	int status = record_main(&(struct record_preset){.usage = &usage,
							 .events = reclaim_events,
							 .sampling = reclaim_sampling,
							 .all_cpus_by_default = true,
							 .watched_files = files.items,
							 .watched_file_count = files.count},
				 argc, argv);

	vec_free(&files);
	arena_free(&names);
	return status;
}

/* The rings come without the header from which a file's scope is read. */
static void add_command_line(struct recording *recording, int argc, char **argv)
{
	SCOPED_BUF line = {0};

	for (int i = 0; i < argc; i++)
		buf_printf(&line, "%s ", argv[i]);
	recording_add_fact(recording, FACT_COMMAND_LINE, "%s", buf_string(&line));
}

static int watch_capture(struct viewer *viewer, int argc, char **argv)
{
	SCOPED_READING reading;

	reading_init(&reading);
	struct source *source = capture_source(viewer->capture, &reading.err);

	if (!source)
		return cli_fail(&reading.err);
	add_command_line(&source->recording, argc, argv);
	reading.session = session_new(
		&(struct session_options){.jobs = 1, .only_chains = true, .is_live = true});
	session_add_source(reading.session, source);
	if (!capture_start(viewer->capture, &reading.err))
		return cli_fail(&reading.err);
	struct reclaim *reclaim = reclaim_new(reading.session, take_span, viewer);

	read_spans(viewer, &reading, reclaim);
	reclaim_free(reclaim);
	return span_flags_finish(&viewer->flags, &reading);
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
	SCOPED(viewer_free) struct viewer viewer = {0};
	const struct option options[] = {
		OPT_GROUP(viewer.flags.row_options, NULL),
		OPT_KINDS(&viewer),
		OPT_GROUP(live.target_options, "What to watch, if not the command"),
		OPT_GROUP(live.sampling_options, "Sampling"),
		OPT_END,
	};
	struct target *target = &live.capture.target;
	struct capture_outcome outcome;
	struct operands operands;
	struct error err;

	record_flags_init(&live);
	span_flags_init(&viewer.flags);
	live.capture.sampling = reclaim_sampling;
	if (!options_parse(&usage, options, argc, argv, &operands, &err))
		return cli_fail(&err);
	target->all_cpus |=
		!operands.count && !target_is_attached(target) && !target_is_cpu_wide(target);
	live.capture.command_stdout_to_stderr = viewer.flags.format != TABLE_TEXT;
	if (!record_flags_finish(&live, &operands, &err) ||
	    !record_flags_add_available(&live, reclaim_events, &err))
		return cli_fail(&err);
	viewer.capture = capture_open(&live.capture, &live.events, &err);
	if (!viewer.capture)
		return cli_fail(&err);
	int status = watch_capture(&viewer, argc, argv);

	capture_close(viewer.capture, &outcome);
	command_end_say(&outcome.command, false);
	return status ? status : outcome.command.status;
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
