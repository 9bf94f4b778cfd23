#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "cli/command.h"

#define COMMAND_ADDRESS(name) &command_##name,

/* Or the next file to be opened would get the messages. Using one still fails, with EBADF. */
static void occupy_closed_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

/* A write past `ulimit -f` is then an error like any other. */
static void block_file_size_signal(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

int main(int argc, char **argv)
{
	static const struct command *const commands[] = {SONDE_COMMANDS(COMMAND_ADDRESS)};

	occupy_closed_descriptors();
	block_file_size_signal();
	if (argc > 1 && (streq(argv[1], "--version") || streq(argv[1], "-v")))
		return command_version.run(argc - 1, argv + 1);
	return cli_dispatch("sonde", commands, COUNT_OF(commands), argc, argv);
}
