/*
 * Takes the data out of stack copies on their way to a file. A copy may reach the environment,
 * which lies just above a process's first frame, and the frames hold pieces of it and of whatever
 * else the program has read. An unwinder needs only the addresses.
 */
#pragma once

#include "arch/arch.h"
#include "run/session.h"

/* For the events of one recording. All zeroes is new. */
struct scrubber {
	const struct arch *arch;
	struct event event;
	struct buf record;
};

void scrubber_free(struct scrubber *scrubber);

/*
 * The event, or for a sample with a stack copy a scrubbed one that lasts until the next call. The
 * session must deliver its events as recorded.
 */
const struct event *scrubber_run(struct scrubber *scrubber, const struct resolved_event *resolved);
