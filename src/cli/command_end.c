#include "cli/command_end.h"

#include "cli/command.h"

void command_end_say(const struct workload_end *end, bool quiet)
{
	if (!end->was_terminated)
		return;
	if (end->survivor == end->pid) {
		cli_say("warning: %s outlived the measurement and SIGTERM; it is still running, as process %d",
			end->name, end->pid);
		return;
	}
	if (!quiet && end->status)
		cli_say("%s was still running and was sent SIGTERM; it ended with status %d",
			end->name, end->status);
	else if (!quiet)
		cli_say("%s was still running, and was ended with SIGTERM", end->name);
	if (end->survivor)
		cli_say("warning: process %d, which %s started, outlived SIGTERM and is still running",
			end->survivor, end->name);
}
