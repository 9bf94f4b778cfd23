/*
 * Opens the files in which a process names its generated code. The process chooses what is at those
 * paths, so they are opened with no more right than its owner has, nor than any `others` who had a
 * say in them.
 */
#pragma once

#include "base/rights.h"
#include "event/event.h"

/* Of a process that is running here. False if it has ended. */
bool process_facts_read(int32_t pid, struct process_facts *facts);

/* The /tmp that the process sees, or ours if it has ended. */
int jit_open_tmp(int32_t pid);

/*
 * Takes no link, no file of a third user, and none that was last written before the process began
 * or after `ended`, on CLOCK_BOOTTIME.
 */
int jit_open_perf_map(int tmp, const struct process_facts *facts, uint64_t ended,
		      const user_list *others);

/* The very file that was mapped, below the folder `root`. An `inode` of 0 is any. */
int jit_open_dump(int root, const char *path, uint64_t inode, const user_list *others);
