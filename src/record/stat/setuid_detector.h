/*
 * At the exec of a program that is set-uid, set-gid or unreadable, the kernel takes all events from
 * the task, even root's, and all that the program starts goes uncounted too. It reports that as an
 * exit, which differs from a real one in that the program has yet to be mapped.
 */
#pragma once

#include <sys/types.h>

#include "record/host/target.h"

/* The longest that may pass between two looks. */
#define SETUID_DETECTOR_PATIENCE_NS (20 * NS_PER_MS)

struct escapes {
	string_list programs; /* by their task names, each once */
	bool has_command;     /* the command itself is one, so nothing was counted */
	bool may_be_more;     /* the tasks could not be watched all the time */
};

/* Watches the target's tasks, or else `command`, which has yet to exec. */
struct setuid_detector *setuid_detector_new(const struct target *target, pid_t command,
					    bool inherit);
void setuid_detector_free(struct setuid_detector *detector);

/* Call it once attached. What it has missed by then is of children that were already there. */
void setuid_detector_start(struct setuid_detector *detector);

/* What it has seen up to now, which stays the detector's. */
const struct escapes *setuid_detector_look(struct setuid_detector *detector);
