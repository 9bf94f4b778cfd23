#include "cli/command.h"

#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/sink.h"

void cli_say(const char *format, ...)
{
	SCOPED_BUF line = {0};
	va_list args;

	buf_puts(&line, "sonde: ");
	va_start(args, format);
	buf_vprintf(&line, format, args);
	va_end(args);
	escape_text_in_place(&line, 0);
	buf_putc(&line, '\n');
	file_write_all(STDERR_FILENO, line.data, line.size);
}

int cli_fail(const struct error *err)
{
	if (err->kind == ERROR_NONE)
		return EXIT_DONE;
	cli_say("%s", err->message);
	return err->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
}

static int list_commands(int fd, const char *parent, const struct command *const *commands,
			 size_t count)
{
	struct sink out = sink_for_fd(fd);
	struct error err;

	buf_printf(&out.buf, "Usage: %s COMMAND [OPTION]...\n\nCommands:\n", parent);
	for (size_t i = 0; i < count; i++)
		buf_printf(&out.buf, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
	buf_printf(&out.buf, "\nExamples:\n  %s %s --help\n", parent, commands[0]->name);
	return sink_close(&out, &err) ? EXIT_DONE : cli_fail(&err);
}

int cli_dispatch(const char *parent, const struct command *const *commands, size_t count, int argc,
		 char **argv)
{
	if (argc < 2) {
		list_commands(STDERR_FILENO, parent, commands, count);
		return EXIT_USAGE;
	}
	if (streq(argv[1], "help") && argc > 2)
		return cli_dispatch(parent, commands, count, 3,
				    (char *[]){argv[0], argv[2], (char[]){"-h"}, NULL});
	if (streq(argv[1], "--help") || streq(argv[1], "-h") || streq(argv[1], "help"))
		return list_commands(STDOUT_FILENO, parent, commands, count);
	for (size_t i = 0; i < count; i++)
		if (streq(argv[1], commands[i]->name))
			return commands[i]->run(argc - 1, argv + 1);
	cli_say("there is no command '%s'; see %s --help", argv[1], parent);
	return EXIT_USAGE;
}
