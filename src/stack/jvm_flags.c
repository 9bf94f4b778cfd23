#include "stack/jvm_flags.h"

#include "base/file.h"

static bool asks_for_frames(struct bytes options)
{
	return bytes_mention(options, "-XX:+PreserveFramePointer") &&
	       !bytes_mention(options, "-XX:-PreserveFramePointer");
}

/* False if the process has ended. */
static bool read_options(int32_t pid, struct buf *options)
{
	SCOPED_FREE char *arguments = xasprintf("/proc/%d/cmdline", pid);
	SCOPED_FREE char *variables = xasprintf("/proc/%d/environ", pid);
	SCOPED_BUF environment = {0};
	struct error ignored;

	if (!file_read(arguments, options, &ignored) || !options->size)
		return false;
	file_read(variables, &environment, &ignored);
	const char *start = buf_string(&environment);

	for (const char *at = start; at < start + environment.size; at += strlen(at) + 1)
		if (starts_with(at, "JAVA_TOOL_OPTIONS=") || starts_with(at, "JDK_JAVA_OPTIONS=") ||
		    starts_with(at, "_JAVA_OPTIONS="))
			buf_puts(options, at);
	return true;
}

bool jvm_keeps_frames(struct jvm_flags *flags, const struct recording *recording,
		      const struct process *process, bool is_live)
{
	struct jvm_answer *answer =
		&flags->recent[(uint32_t)process->pid % COUNT_OF(flags->recent)];
	SCOPED_BUF options = {0};

	if (answer->pid == process->pid && answer->space_id == process->space->id)
		return answer->keeps_frames;
	const char *command = recording_fact(recording, FACT_COMMAND_LINE);

	/* The last samples come after the process has ended, and get the answer from before. */
	if (!is_live)
		answer->keeps_frames = command && asks_for_frames(bytes_of_string(command));
	else if (read_options(process->pid, &options))
		answer->keeps_frames = asks_for_frames(buf_bytes(&options));
	else if (answer->pid != process->pid)
		answer->keeps_frames = false;
	answer->pid = process->pid;
	answer->space_id = process->space->id;
	return answer->keeps_frames;
}
