#include <unistd.h>

#include "base/sink.h"
#include "cli/command.h"
#include "cli/options.h"

static int run(int argc, char **argv)
{
	static const struct usage usage = {
		.command = "version",
		.synopsis = "",
		.description = "Prints the version, and which optional parts are built in.",
		.examples = "sonde --version",
	};
	static const struct {
		const char *name;
		bool built_in;
	} parts[] = {
		{"CoreSight decoding (OpenCSD)", HAVE_OPENCSD},
		{"Intel PT decoding (libipt)", HAVE_LIBIPT},
		{"terminal browser (ncursesw)", HAVE_NCURSES},
		{"disassembly (capstone)", HAVE_CAPSTONE},
	};
	struct sink out = sink_for_fd(STDOUT_FILENO);
	struct operands operands;
	struct error err;

	if (!options_parse(&usage, (struct option[]){OPT_END}, argc, argv, &operands, &err))
		return cli_fail(&err);
	buf_printf(&out.buf, "sonde %s\n", SONDE_VERSION);
	for (size_t i = 0; i < COUNT_OF(parts); i++)
		buf_printf(&out.buf, "  %s: %s\n", parts[i].name, parts[i].built_in ? "yes" : "no");
	return sink_close(&out, &err) ? EXIT_DONE : cli_fail(&err);
}

const struct command command_version = {"version", "Print the version and the optional parts", run};
