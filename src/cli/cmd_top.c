#include <unistd.h>

#include "base/parallel.h"
#include "cli/annotate_flags.h"
#include "cli/command.h"
#include "cli/language_flags.h"
#include "cli/pager.h"
#include "cli/record_flags.h"
#include "live/top.h"

#define SHORTEST_DELAY_NS (10 * NS_PER_MS)

static const struct usage usage = {
	.command = "top",
	.synopsis = "[OPTION]... [-- COMMAND [ARGUMENT]...]",
	.description =
		"Shows where the time goes now, in the whole system or in some processes. Older\n"
		"samples fade. On a terminal it opens the browser of sonde report; ? lists its keys.",
	.examples = "sonde top\n"
		    "sonde top -p 4242 --sort tid,symbol\n"
		    "sonde top --stdio -d 5 --iterations 12 -E 10 > minute.txt",
	.takes_command = true,
};

struct choice {
	struct top_options top;
	bool stdio, tui, zero, inlines, demangle;
	enum colour_choice colour;
};

static bool set_delay(void *ns, const char *text, struct error *err)
{
	return (parse_duration(text, NS_PER_SEC, ns) && *(uint64_t *)ns >= SHORTEST_DELAY_NS) ||
	       error_usage(err, "'%s' is not a time of 10ms or more, such as 2 or 500ms", text);
}

/* The recorder's other options store what top cannot show, or have letters that it needs. */
static void keep_live_options(struct option *table)
{
	static const char *const names[] = {
		"freq",     "count",      "call-graph", "user-callchains", "kernel-callchains",
		"all-user", "all-kernel", "no-inherit", "duration",        "mmap-pages",
		"backlog",  "no-bpf",
	};
	struct option *kept = table;

	for (const struct option *option = table; option->kind != OPTION_END; option++) {
		if (option->letter == 'g' || (option->name && FIND_WORD(option->name, names) >= 0))
			*kept++ = *option;
	}
	*kept = OPT_END;
}

static bool parse(struct choice *choice, struct record_flags *flags, int argc, char **argv,
		  struct error *err)
{
	struct top_options *top = &choice->top;
	struct target *target = &flags->capture.target;
	const struct option options[] = {
		OPT_FLAG(0, "stdio", &choice->stdio, "Print a table at each refresh"),
		OPT_FLAG(0, "tui", &choice->tui, "Open the browser (default on a terminal)"),
		OPT_CALLBACK('d', "delay", set_delay, &top->delay_ns, "SECONDS",
			     "Time between refreshes (default: 2)"),
		OPT_NUMBER(0, "iterations", &top->iterations, "N", "Stop after N refreshes"),
		OPT_FLAG('z', "zero", &choice->zero, "Forget older samples at each refresh"),
		OPT_STRING('s', "sort", &top->sort, "KEYS",
			   "Of comm, pid, tid, cpu, dso, symbol, srcline (default: dso,symbol)"),
		OPT_FLAG(0, "children", &top->text.children, "Sort with the time of callees"),
		OPT_NUMBER('E', "entries", &top->text.most_rows, "N",
			   "Rows of a printed table (default: 20; 0 for all)"),
		OPT_DECIMAL(0, "percent-limit", &top->text.percent_limit, "PERCENT",
			    "Leave out smaller rows"),
		OPT_CALLBACK(0, "color", colour_choice_parse, &choice->colour, "[=WHEN]",
			     "auto (default), always or never"),
		OPT_CALLBACK(0, "renew-after", record_flags_set_size, &top->compact_bytes, "SIZE",
			     "Free faded stacks and files when they take about this (default: 8M)"),
		OPT_GROUP(flags->event_options, NULL),
		OPT_GROUP(flags->target_options, "What to watch (default: the whole system)"),
		OPT_GROUP(flags->sampling_options, "Sampling"),
		OPT_GROUP(((const struct option[]){
				  OPT_STRING('k', "vmlinux", &top->session.vmlinux, "FILE",
					     "The running kernel's ELF file"),
				  OPT_FLAG(0, "inline", &choice->inlines,
					   "Show inlined functions (default)"),
				  OPT_FLAG(0, "demangle", &choice->demangle,
					   "Demangle names (default)"),
				  OPT_NATIVE_FRAMES(&top->session.language_view),
				  ANNOTATE_OPTIONS(&top->browser.annotate), OPT_END}),
			  "Names and annotation"),
		OPT_END,
	};
	struct operands operands;

	keep_live_options(flags->sampling_options);
	if (!options_parse(&usage, options, argc, argv, &operands, err))
		return false;
	if (top->session.vmlinux && access(top->session.vmlinux, R_OK) != 0)
		return error_errno(err, "--vmlinux: cannot read %s", top->session.vmlinux);
	if (choice->stdio && choice->tui)
		return error_usage(err, "give --stdio or --tui, not both");
	if (!operands.count && target_is_command(target))
		target->all_cpus = true;
	return record_flags_finish(flags, &operands, err);
}

static void complete(struct choice *choice)
{
	struct top_options *top = &choice->top;

	top->keep = choice->zero ? 0 : 7.0 / 8;
	top->browses = choice->tui || (!choice->stdio && browser_is_default());
	top->session.jobs = parallel_default_jobs();
	top->session.symbol_detail =
		(choice->inlines ? SYMBOL_INLINES : 0) | (choice->demangle ? 0 : SYMBOL_MANGLED);
	top->browser.table = &top->text;
	top->browser.has_colour = colour_choice_applies(choice->colour);
}

static int run(int argc, char **argv)
{
	SCOPED(record_flags_free) struct record_flags flags;
	struct choice choice = {
		.top = {.sort = "dso,symbol",
			.delay_ns = 2 * NS_PER_SEC,
			.compact_bytes = LIVE_COMPACT_BYTES,
			.browser.title = "sonde top",
			.text = {.relative = true, .is_live = true, .most_rows = 20}},
		.inlines = true,
		.demangle = true,
	};
	const struct target *target = &flags.capture.target;
	SCOPED_STRING_LIST notes = {0};
	struct capture_outcome outcome;
	struct error err;

	record_flags_init(&flags);
	if (!parse(&choice, &flags, argc, argv, &err))
		return cli_fail(&err);
	complete(&choice);
	bool ok = top_run(&choice.top, &flags.capture, &flags.events, &outcome, &notes, &err);

	vec_each(note, &notes)
		cli_say("warning: %s", *note);
	if (ok && target_is_attached(target) && !target_is_alive(target))
		cli_say("what was measured has ended");
	command_end_say(&outcome.command, false);
	return ok ? EXIT_DONE : cli_fail(&err);
}

const struct command command_top = {"top", "Show where the time goes now", run};
