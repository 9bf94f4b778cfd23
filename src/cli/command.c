#include "cli/command.h"

#include <stdio.h>

#include "base/escape.h"

void cli_say(const char *format, ...)
{
	SCOPED_BUF line = {0};
	va_list args;

	va_start(args, format);
	buf_vprintf(&line, format, args);
	va_end(args);
	escape_text_in_place(&line, 0);
	fprintf(stderr, "sonde: %s\n", buf_string(&line));
}

int cli_fail(const struct error *err)
{
	if (err->kind == ERROR_NONE)
		return EXIT_DONE;
	cli_say("%s", err->message);
	return err->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
}

static void list_commands(FILE *to, const char *parent, const struct command *const *commands,
			  size_t count)
{
	fprintf(to, "Usage: %s COMMAND [OPTION]...\n\nCommands:\n", parent);
	for (size_t i = 0; i < count; i++)
		fprintf(to, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
	fprintf(to, "\nExamples:\n  %s %s --help\n", parent, commands[0]->name);
}

int cli_dispatch(const char *parent, const struct command *const *commands, size_t count, int argc,
		 char **argv)
{
	if (argc < 2) {
		list_commands(stderr, parent, commands, count);
		return EXIT_USAGE;
	}
	if (streq(argv[1], "help") && argc > 2)
		return cli_dispatch(parent, commands, count, 3,
				    (char *[]){argv[0], argv[2], (char[]){"-h"}, NULL});
	if (streq(argv[1], "--help") || streq(argv[1], "-h") || streq(argv[1], "help")) {
		list_commands(stdout, parent, commands, count);
		return EXIT_DONE;
	}
	for (size_t i = 0; i < count; i++)
		if (streq(argv[1], commands[i]->name))
			return commands[i]->run(argc - 1, argv + 1);
	cli_say("there is no command '%s'; see %s --help", argv[1], parent);
	return EXIT_USAGE;
}
