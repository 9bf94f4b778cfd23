#include "cli/command.h"

#define COMMAND_ADDRESS(name) &command_##name,

int main(int argc, char **argv)
{
	static const struct command *const commands[] = {SONDE_COMMANDS(COMMAND_ADDRESS)};

	if (argc > 1 && (streq(argv[1], "--version") || streq(argv[1], "-v")))
		return command_version.run(argc - 1, argv + 1);
	return cli_dispatch("sonde", commands, COUNT_OF(commands), argc, argv);
}
