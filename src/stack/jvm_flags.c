#include "stack/jvm_flags.h"

#include "machine/jvm_options.h"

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
		answer->keeps_frames = command && jvm_options_keep_frames(bytes_of_string(command));
	else if (jvm_options_read(process->pid, &options))
		answer->keeps_frames = jvm_options_keep_frames(buf_bytes(&options));
	else if (answer->pid != process->pid)
		answer->keeps_frames = false;
	answer->pid = process->pid;
	answer->space_id = process->space->id;
	return answer->keeps_frames;
}
