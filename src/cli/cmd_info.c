#include "cli/reading.h"
#include "output/aux_list.h"
#include "output/info.h"

static const struct usage usage = {
	.command = "info",
	.synopsis = "[OPTION]... [FILE]...",
	.description =
		"Says what a recording holds: its machine, events, records and build ids, and whether\nit is whole.",
	.examples = "sonde info\nsonde info --json trace.dat\nsonde info --build-ids",
};

struct info_choice {
	bool json, header, events, records, build_ids, aux, verbose;
};

static void describe(struct reading *reading, const struct info_choice *choice)
{
	const struct session *session = reading->session;
	SCOPED_FREE struct inventory *inventories =
		xcalloc(session_streams(session)->count, sizeof(*inventories));
	unsigned parts = (choice->header ? INFO_HEADER : 0) | (choice->events ? INFO_EVENTS : 0) |
			 (choice->records ? INFO_RECORDS : 0) |
			 (choice->build_ids ? INFO_BUILD_IDS : 0);
	struct buf *out = &reading->out.buf;
	struct resolved_event resolved;

	if (!parts)
		parts = INFO_HEADER | INFO_EVENTS | INFO_RECORDS | INFO_BUILD_IDS;
	parts |= choice->verbose && parts & INFO_EVENTS ? INFO_ATTRIBUTES : 0;
	while (reading_next(reading, &resolved))
		inventory_add(&inventories[resolved.stream->index], &resolved);
	for (size_t i = 0; i < session_streams(session)->count; i++) {
		const struct recording *recording = session_stream(session, i)->recording;

		inventory_finish(&inventories[i], recording);
		inventories[i].trace =
			choice->aux ? &session_stream(session, i)->sequencer.trace : NULL;
		buf_puts(out, i && !choice->json ? "\n" : "");
		if (choice->json)
			info_put_json(out, recording, &inventories[i]);
		else if (choice->aux)
			aux_list_put_text(out, inventories[i].trace);
		else
			info_put_text(out, recording, &inventories[i], parts);
		inventory_free(&inventories[i]);
	}
}

static int run(int argc, char **argv)
{
	SCOPED_READING reading;
	struct info_choice choice = {0};
	const struct option options[] = {
		OPT_FLAG(0, "json", &choice.json, "One JSON object a file"),
		OPT_FLAG(0, "header-only", &choice.header, "Only the machine and the totals"),
		OPT_FLAG(0, "events", &choice.events, "Only the events' names, as perf evlist"),
		OPT_FLAG(0, "stats", &choice.records, "Only the counts of records"),
		OPT_FLAG(0, "build-ids", &choice.build_ids,
			 "Only the build ids, as perf buildid-list"),
		OPT_FLAG(0, "aux", &choice.aux,
			 "Only the fragments of hardware trace, and their gaps"),
		OPT_FLAG('v', "verbose", &choice.verbose, "Each event's attributes too"),
		READING_OPTIONS(&reading),
		OPT_END,
	};

	reading_init(&reading);
	if (!reading_parse(&reading, &usage, options, argc, argv))
		return cli_fail(&reading.err);
	reading_skip_stacks(&reading);
	reading.options.itrace.lists_gaps = choice.aux;
	/* Some gaps show only when trace is decoded, which is too slow for a quick question. */
	reading.options.itrace.flags_only |= !choice.aux && (choice.header || choice.events ||
							     choice.records || choice.build_ids);
	if (!reading_open(&reading))
		return cli_fail(&reading.err);
	describe(&reading, &choice);
	return reading_finish(&reading);
}

const struct command command_info = {"info", "Say what a recording holds, and whether it is whole",
				     run};
