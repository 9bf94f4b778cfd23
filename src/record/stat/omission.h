/* Words for the tasks that a run of `sonde stat` should have counted, and did not. */
#pragma once

#include "base/arena.h"
#include "record/stat/setuid_detector.h"

/*
 * "What is missing; why", or NULL if nothing is. `escapes` may be NULL. Returns `before` if that
 * says the same, so that the arena does not grow with each interval.
 */
const char *stat_omission_describe(const struct escapes *escapes, bool may_lack_threads,
				   const char *before, struct arena *arena);
