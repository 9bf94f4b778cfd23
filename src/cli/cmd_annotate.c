#include <unistd.h>

#include "cli/annotate_flags.h"
#include "cli/reading.h"
#include "output/report/annotate.h"

static const struct usage usage = {
	.command = "annotate",
	.synopsis = "[OPTION]... [SYMBOL] [FILE]...",
	.description =
		"Shows a function's source lines and instructions with their share of its samples.\n"
		"Without SYMBOL it shows every function that has 1% of the samples.",
	.examples = "sonde annotate main\n"
		    "sonde annotate -n -M intel geo::load -i old.data\n"
		    "sonde annotate --vmlinux vmlinux --format csv shrink_node",
};

static bool is_recording(const char *word)
{
	return streq(word, "-") || (strpbrk(word, "./") && access(word, F_OK) == 0);
}

static bool parse(struct reading *reading, struct annotate_choice *choice, int argc, char **argv)
{
	bool source = true, ignored;
	struct operands operands;
	const struct option options[] = {
		OPT_STRING('s', "symbol", &choice->symbol, "SYMBOL", "The function to show"),
		OPT_FLAG(0, "source", &source,
			 "Put source lines between the instructions (default)"),
		OPT_FLAG('n', "show-nr-samples", &choice->style.shows_counts,
			 "Show sample counts, not percentages"),
		OPT_DECIMAL(0, "percent-limit", &choice->percent_limit, "PERCENT",
			    "Leave out functions with less"),
		OPT_FORMAT(&choice->format),
		ANNOTATE_OPTIONS(&choice->options),
		/* These ask for what sonde does anyway. */
		OPT_FLAG(0, "stdio", &ignored, NULL),
		OPT_FLAG(0, "stdio2", &ignored, NULL),
		OPT_FLAG('l', "print-line", &ignored, NULL),
		READING_OPTIONS(reading),
		OPT_END,
	};

	if (!options_parse(&usage, options, argc, argv, &operands, &reading->err))
		return false;
	for (size_t i = 0; i < operands.count; i++)
		if (choice->symbol || is_recording(operands.words[i]))
			vec_push(&reading->paths, operands.words[i]);
		else
			choice->symbol = operands.words[i];
	choice->style.hides_source = !source;
	choice->options.sources.symfs = reading->options.symfs;
	return true;
}

static int run(int argc, char **argv)
{
	SCOPED_READING reading;
	SCOPED(profile_free) struct profile profile = {0};
	SCOPED_STRING_LIST notes = {0};
	struct annotate_choice choice = {.percent_limit = -1};
	struct resolved_event resolved;

	reading_init(&reading);
	if (!parse(&reading, &choice, argc, argv) || !reading_open(&reading))
		return cli_fail(&reading.err);
	profile.keys.session = reading.session;
	while (reading_next(&reading, &resolved))
		profile_add(&profile, &resolved);
	bool ok = reading.failed ||
		  annotate_print(&profile, &choice, &reading.out, &notes, &reading.err);

	/* The quality note may tell why a name is unknown, so it is printed in that case too. */
	int status = reading_finish(&reading);

	vec_each(note, &notes)
		cli_say("warning: %s", *note);
	return ok ? status : cli_fail(&reading.err);
}

const struct command command_annotate = {"annotate", "Show a function's lines and instructions",
					 run};
