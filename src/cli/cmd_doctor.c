#include "base/sink.h"
#include "cli/command.h"
#include "cli/options.h"
#include "record/perf/doctor.h"

static int run(int argc, char **argv)
{
	static const struct usage usage = {
		.command = "doctor",
		.synopsis = "",
		.description =
			"Says what this user can record on this machine, and how to get the rest.\n"
			"It records nothing and changes nothing.",
		.examples = "sonde doctor",
	};
	struct operands operands;
	struct error err;
	struct sink out;

	if (!options_parse(&usage, (struct option[]){OPT_END}, argc, argv, &operands, &err) ||
	    (operands.count && !error_usage(&err, "doctor takes no '%s'", operands.words[0])) ||
	    !sink_open(&out, NULL, &err))
		return cli_fail(&err);
	doctor_examine(&out.buf);
	return sink_close(&out, &err) ? EXIT_DONE : cli_fail(&err);
}

const struct command command_doctor = {"doctor", "Say what can be recorded here, and why not", run};
