/* What a command is, and how it speaks. The file cmd_NAME.c defines command_NAME. */
#pragma once

#include "base/error.h"
#include "config.h"

enum exit_status {
	EXIT_DONE = 0,
	EXIT_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_INCOMPLETE = 3, /* with --strict */
};

struct command {
	const char *name;
	const char *summary;
	int (*run)(int argc, char **argv); /* argv[0] is the command's name */
};

#define DECLARE_COMMAND(name) extern const struct command command_##name;
SONDE_COMMANDS(DECLARE_COMMAND)

/* Runs the one of `commands` that argv[1] names, or lists them. `parent` is "sonde kmem". */
int cli_dispatch(const char *parent, const struct command *const *commands, size_t count, int argc,
		 char **argv);

/* One line on standard error, after "sonde: ". Text from a recording is escaped. */
void cli_say(const char *format, ...) PRINTF_LIKE(1, 2);

/* Prints the error and returns the exit status that goes with it. */
int cli_fail(const struct error *err);
