#include "cli/reading.h"
#include "cli/record.h"
#include "output/spans/lock.h"

enum { TEXT_ROWS = 20 };

static bool set_keys(void *keys, const char *text, struct error *err)
{
	static const char *const known[] = {"lock", "address", "caller", "thread"};
	SCOPED_STRING_LIST names = {0};

	string_list_split(&names, text, ",");
	vec_each(name, &names) {
		int bit = FIND_WORD(*name, known);

		if (bit < 0)
			return error_usage(err, "'%s' is none of lock, address, caller and thread",
					   *name);
		*(unsigned *)keys |= 1U << bit;
	}
	return true;
}

static int write_report(struct reading *reading, unsigned keys, const struct lock_layout *layout,
			const string_list *skipped)
{
	struct lock_table tables[] = {{.keys = keys ? keys : LOCK_BY_LOCK},
				      {.keys = LOCK_BY_CALLER}};
	size_t count = !keys && layout->format == TABLE_TEXT ? 2 : 1;
	struct locks *locks =
		locks_new(reading->session, &reading->after_pairing, skipped, tables, count);
	SCOPED_STRING_LIST notes = {0};
	struct resolved_event resolved;

	while (reading_next(reading, &resolved))
		locks_feed(locks, &resolved);
	locks_finish(locks, &notes);
	reading->failed =
		reading->failed || !streams_have_events(reading->session, locks_read_event, "lock",
							true, &reading->err);
	bool has_tables =
		!reading->failed && (tables[0].rows.count || layout->format != TABLE_TEXT);

	if (!has_tables && !reading->failed)
		buf_puts(&reading->out.buf, "No waits or holds were recorded.\n");
	for (size_t i = 0; i < count; i++) {
		if (count > 1 && has_tables)
			buf_puts(&reading->out.buf, i ? "\nBy caller\n" : "By lock\n");
		if (has_tables)
			lock_table_write(&tables[i], reading->session, layout, &reading->out);
		lock_table_free(&tables[i]);
	}
	locks_free(locks);
	sink_flush(&reading->out);
	vec_each(note, &notes)
		cli_say("warning: %s", *note);
	return reading_finish(reading);
}

static int report(int argc, char **argv)
{
	static const struct usage usage = {
		.command = "lock report",
		.synopsis = "[OPTION]... [FILE]...",
		.description =
			"Shows kernel locks by lock and by caller: how often they were waited for and\n"
			"how long, and with lockdep's events, how often they were taken and how long held.",
		.examples = "sonde lock report\n"
			    "sonde lock report --by lock,caller --sort wait_max\n"
			    "sonde lock report --by caller --format csv",
	};
	SCOPED_READING reading;
	SCOPED_STRING_LIST skipped = {0};
	struct lock_layout layout = {.limit = UINT64_MAX};
	unsigned keys = 0;
	const struct option options[] = {
		OPT_CALLBACK(0, "by", set_keys, &keys, "KEYS",
			     "One table, by lock, address, caller, thread, or several of them"),
		OPT_CALLBACK('s', "sort", lock_order_parse, &layout.order, "FIGURE",
			     "acquired, contended, or wait_ or hold_ with total, avg or max"),
		OPT_NUMBER('E', "entries", &layout.limit, "N",
			   "At most N rows; 0 for all (default: 20 in text, else all)"),
		OPT_FORMAT(&layout.format),
		OPT_STRING_LIST(0, "skip-caller", &skipped, "PATTERNS",
				"More functions to pass over in the search for the caller"),
		READING_OPTIONS(&reading),
		OPT_END,
	};

	reading_init(&reading);
	if (!reading_parse(&reading, &usage, options, argc, argv))
		return cli_fail(&reading.err);
	reading_defer_filters(&reading);
	if (!reading_open(&reading) ||
	    !streams_have_events(reading.session, locks_read_event, "lock", false, &reading.err))
		return cli_fail(&reading.err);
	if (layout.limit == UINT64_MAX && layout.format == TABLE_TEXT)
		layout.limit = TEXT_ROWS;
	return write_report(&reading, keys, &layout, &skipped);
}

static int record(int argc, char **argv)
{
	static const struct usage usage = {
		.command = "lock record",
		.synopsis = "[OPTION]... [--] [COMMAND [ARGUMENT]...]",
		.description =
			"Records this kernel's lock events with their kernel stacks. Without a command\n"
			"or a target, it records the whole system until Ctrl-C.",
		.examples = "sonde lock record -- make -j8\nsonde lock record --duration 10s",
		.takes_command = true,
	};
	static const char *const events[] = {"lock:lock_*", "lock:contention_*", NULL};
	const struct record_preset preset = {
		&usage,
		events,
		{.call_graph.mode = CALL_GRAPH_FP, .kernel_chains_only = true},
		.all_cpus_by_default = true};

	return record_main(&preset, argc, argv);
}

static int run(int argc, char **argv)
{
	static const struct command recorder = {"record", "Record lock events", record};
	static const struct command reporter = {"report", "Show them by lock and by caller",
						report};
	static const struct command *const commands[] = {&recorder, &reporter};

	return cli_dispatch("sonde lock", commands, COUNT_OF(commands), argc, argv);
}

const struct command command_lock = {"lock", "Record and explain contention for kernel locks", run};
