/* Whether a JVM was told to keep frame pointers in the code that it compiles. */
#pragma once

#include "machine/machine.h"

struct jvm_answer {
	uint64_t space_id;
	int32_t pid;
	bool keeps_frames;
};

/* All zeroes is empty. */
struct jvm_flags {
	struct jvm_answer recent[256]; /* by pid */
};

/*
 * False unless the flag is seen: among the options of the process if it `is_live`, and otherwise in
 * the recorded command line.
 */
bool jvm_keeps_frames(struct jvm_flags *flags, const struct recording *recording,
		      const struct process *process, bool is_live);
