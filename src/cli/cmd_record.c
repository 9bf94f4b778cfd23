#include "cli/record.h"

#include "cli/command.h"

static int run(int argc, char **argv)
{
	static const struct usage usage = {
		.command = "record",
		.synopsis = "[OPTION]... [--] [COMMAND [ARGUMENT]...]",
		.description =
			"Samples a command and its children, or what already runs, into a perf.data.\n"
			"Stacks are unwound as they come, so programs need no frame pointers. It ends\n"
			"with the command or at Ctrl-C, and returns the command's status.",
		.examples =
			"sonde record -- make -j8\n"
			"sonde record -p 4242 --duration 30s\n"
			"sonde record -g -e kmem:mm_page_alloc --filter 'order > 0' -- ./server\n"
			"sonde record -o - ./program | sonde script -i -",
		.takes_command = true,
	};

	return record_main(&(struct record_preset){.usage = &usage}, argc, argv);
}

const struct command command_record = {"record", "Record a profile or a trace", run};
