/* Names from the files that a JIT left behind. */
#pragma once

#include "event/recording.h"
#include "machine/space.h"

/*
 * Adds the perf map that the recording carries for the process, or else its jitdump or perf map
 * below `root`, unless that is NULL. None of them says when, in the recording's clock, a name was
 * true, so an address with two names has both.
 */
void jit_files_read(const struct recording *recording, const char *root, int32_t pid,
		    const char *dump_path, range_map *names, struct arena *arena);
