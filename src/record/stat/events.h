/* The events of `sonde stat`: which they are by default, and what their counts will mean. */
#pragma once

#include "base/arena.h"
#include "event/counts.h"
#include "record/perf/counters.h"
#include "record/stat/setuid_detector.h"

enum { STAT_MOST_DETAIL = 3 };

/* Adds perf's default set if the list is empty, and the cache events of `detail` times -d. */
bool stat_events_complete(struct event_list *events, const struct target *target, unsigned detail,
			  struct error *err);

/* Fills the events of `counts`, once `counters` are open. */
void stat_events_describe(const struct event_list *events, const struct counter_set *counters,
			  const struct target *target, struct counts *counts);

/*
 * "What is missing; why", or NULL if nothing is. `escapes` may be NULL. Returns `before` if that
 * says the same, so that the arena does not grow with each interval.
 */
const char *stat_omission_describe(const struct escapes *escapes, bool may_lack_threads,
				   const char *before, struct arena *arena);
