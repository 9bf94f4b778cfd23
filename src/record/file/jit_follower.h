/*
 * Follows the perf-PID.map and jitdump files of running processes on a thread of its own, and
 * notes when each name appeared, so that an address which is used twice gets both its names.
 */
#pragma once

#include <time.h>

#include "base/error.h"
#include "event/event.h"

/* It lasts as long as the follower. */
struct jit_name {
	uint64_t start, size;
	uint64_t time; /* from when it holds, on the events' clock */
	const char *text;
	uint64_t written_in; /* for the caller */
};

struct jit_follower *jit_follower_new(clockid_t clock, struct error *err);
void jit_follower_free(struct jit_follower *follower);

/* Whether code that is mapped from this path may have been made at run time. */
bool jit_may_fill(const char *path);

/* Starts to follow the process if the mapping suggests a JIT. Does no I/O. */
void jit_follower_note_mapping(struct jit_follower *follower, uint32_t pid,
			       const struct mmap_event *mmap);

/* The name that held at `time`, or else the first that came later. NULL if there is none yet. */
struct jit_name *jit_follower_find(struct jit_follower *follower, uint32_t pid, uint64_t address,
				   uint64_t time);

/* Reads the files a last time, and stops. Names can still be found. */
void jit_follower_finish(struct jit_follower *follower);
