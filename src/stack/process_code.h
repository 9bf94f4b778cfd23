/* What the unwinder asks about a process's code, answered from the machine. It serves one thread.
 */
#pragma once

#include "machine/machine.h"
#include "stack/jvm_flags.h"
#include "unwind/unwinder.h"

struct process_code {
	bool is_live; /* the processes run here now */

	struct machine *machine;
	const struct process *process;
	struct jvm_flags jvm_flags;
};

/* The result holds until the next call. */
struct code_space process_code_describe(struct process_code *self, struct machine *machine,
					const struct recording *recording,
					const struct process *process);

/* For a recording that does not name its architecture: that of the process's programs, or NULL. */
const struct arch *guess_arch(const struct process *process);
