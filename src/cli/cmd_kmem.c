#include <inttypes.h>

#include "analysis/spans/span_events.h"
#include "cli/reading.h"
#include "cli/record.h"
#include "event/page_events.h"
#include "output/spans/kmem.h"

static int run_record(int argc, char **argv)
{
	static const struct usage usage = {
		.command = "kmem record",
		.synopsis = "[OPTION]... [--] [COMMAND]",
		.description =
			"Records the page allocator's allocations and frees, with kernel call\n"
			"chains: of a command, or without one of the whole system.",
		.examples = "sonde kmem record make\nsonde kmem record -a sleep 10",
		.takes_command = true,
	};
	static const char *const events[] = {PAGE_ALLOC_EVENT, PAGE_FREE_EVENT, NULL};
	static const struct watched_file vmstat = {"/proc/vmstat", ATTACHMENT_VMSTAT_START,
						   ATTACHMENT_VMSTAT_END};
	const struct record_preset preset = {
		.usage = &usage,
		.events = events,
		.sampling = {.call_graph.mode = CALL_GRAPH_FP,
			     .kernel_chains_only = true,
			     .all_page_frees = true},
		.all_cpus_by_default = true,
		.watched_files = &vmstat,
		.watched_file_count = 1,
	};

	return record_main(&preset, argc, argv);
}

static bool check_report(const struct session *session, const struct kmem_report *report,
			 bool live_only, struct error *err)
{
	if (report->unreadable)
		cli_say("warning: %" PRIu64
			" page events lack a usable pfn or order, and are left out",
			report->unreadable);
	if (report->is_sampled)
		cli_say("warning: the page events were sampled (-c or -F), so the counts are too "
			"low and frees cannot be matched; record with -c 1");
	if (report->has_frees && report->lacks_others_frees && report->total.fates[MAYBE_FREED])
		cli_say("warning: only some tasks or CPUs were recorded, and others may have freed "
			"their pages; to know what is live, record with sonde kmem record");
	if (!streams_have_events(session, kmem_reads_event, "kmem", true, err))
		return false;
	return !live_only || report->has_frees ||
	       error_set(err, "--live needs every kmem:mm_page_free event in every file; "
			      "record them with sonde kmem record");
}

static int run_report(int argc, char **argv)
{
	static const struct usage usage = {
		.command = "kmem report",
		.synopsis = "[OPTION]... [FILE]...",
		.description =
			"Matches page allocations with their frees, and shows who allocated how\n"
			"many pages and which are still live at the end.",
		.examples = "sonde kmem report\nsonde kmem report --live --sort comm,caller\n"
			    "sonde kmem report --sort order --format csv",
	};
	SCOPED_READING reading;
	SCOPED_STRING_LIST skipped = {0};
	struct kmem_keys keys = {{KMEM_CALLER, KMEM_ORDER, KMEM_MIGRATE_TYPE, KMEM_GFP_FLAGS}, 4};
	enum table_format format = TABLE_TEXT;
	uint64_t limit = 0;
	bool live_only = false;
	const struct option options[] = {
		OPT_CALLBACK('s', "sort", kmem_keys_parse, &keys, "KEYS",
			     "Group by caller, order, migratetype, gfp_flags, comm or tid"),
		OPT_FLAG(0, "live", &live_only, "Only what is still allocated at the end"),
		OPT_NUMBER('l', "line", &limit, "N", "Only the first N rows"),
		OPT_STRING_LIST(0, "skip", &skipped, "PATTERNS",
				"Blame the callers of these functions instead"),
		OPT_FORMAT(&format),
		READING_OPTIONS(&reading),
		OPT_END,
	};
	struct resolved_event resolved;

	reading_init(&reading);
	if (!reading_parse(&reading, &usage, options, argc, argv))
		return cli_fail(&reading.err);
	reading_defer_filters(&reading);
	if (!reading_open(&reading))
		return cli_fail(&reading.err);

	struct kmem *kmem = kmem_new(reading.session, &reading.after_pairing, &keys, &skipped);

	while (reading_next(&reading, &resolved))
		kmem_add(kmem, &resolved);

	const struct kmem_report *report = kmem_finish(kmem, live_only);

	reading.failed =
		reading.failed || !check_report(reading.session, report, live_only, &reading.err);
	if (!reading.failed)
		kmem_print(report, format, limit, &reading.out);
	kmem_free(kmem);
	return reading_finish(&reading);
}

static int run(int argc, char **argv)
{
	static const struct command record = {"record", "Record page allocations and frees",
					      run_record};
	static const struct command report = {"report", "Show them by caller, order and flags",
					      run_report};
	static const struct command *const commands[] = {&record, &report};

	return cli_dispatch("sonde kmem", commands, COUNT_OF(commands), argc, argv);
}

const struct command command_kmem = {"kmem", "Who allocates pages, and which stay allocated", run};
