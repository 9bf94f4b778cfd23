/*
 * Follows the perf maps and jitdumps of running processes on a thread of its own, and notes when
 * each function appeared, so that an address which is used twice gets both its names.
 */
#pragma once

#include <time.h>

#include "base/error.h"
#include "event/event.h"
#include "record/host/jit_process.h"

/* For events on perf's own clock, which cannot be read. */
#define JIT_NO_CLOCK ((clockid_t)-1)

struct jit_follower *jit_follower_new(clockid_t clock, struct error *err);
void jit_follower_free(struct jit_follower *follower);

/* Starts to follow the process if the mapping suggests a JIT. Does no I/O. */
void jit_follower_note_mapping(struct jit_follower *follower, uint32_t pid,
			       const struct mmap_event *mmap, uint64_t time);

/* Takes each event in time order. `may_generate`: it suggests a JIT in its process. */
void jit_follower_observe(struct jit_follower *follower, const struct event *event,
			  bool may_generate);

/* Hands over what was found since the previous call. */
void jit_follower_report(struct jit_follower *follower, jit_finding_fn *report, void *context);

/* Reads the files a last time. */
void jit_follower_stop(struct jit_follower *follower);
