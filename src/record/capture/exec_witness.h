/*
 * At the exec of a program that is set-uid, set-gid or unreadable, the kernel takes all events from
 * the task, even root's, and all that the program starts goes uncounted too. It reports that as an
 * exit, which differs from a real one in that the program has yet to be mapped.
 */
#pragma once

#include <sys/types.h>

#include "record/host/target.h"

/* The longest that may pass between two looks. */
#define EXEC_WITNESS_PATIENCE_NS (20 * NS_PER_MS)

struct escapes {
	string_list programs; /* by their task names, each once */
	bool has_command;     /* the command itself is one, so nothing was counted */
	bool may_be_more;     /* the tasks could not be watched all the time */
};

/* Watches the target's tasks, or else `command`, which has yet to exec. */
struct exec_witness *exec_witness_new(const struct target *target, pid_t command, bool inherit);
void exec_witness_free(struct exec_witness *witness);

/* Call it once attached. What it has missed by then is of children that were already there. */
void exec_witness_start(struct exec_witness *witness);

/* What it has seen up to now, which stays the witness's. */
const struct escapes *exec_witness_look(struct exec_witness *witness);
