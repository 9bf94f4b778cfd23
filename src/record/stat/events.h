/* The events of `sonde stat`: which they are by default, and what their counts will mean. */
#pragma once

#include "event/counts.h"
#include "record/perf/counters.h"

enum { STAT_MOST_DETAIL = 3 };

/* Adds perf's default set if the list is empty, and the cache events of `detail` times -d. */
bool stat_events_complete(struct event_list *events, const struct target *target, unsigned detail,
			  struct error *err);

/* Fills the events of `counts`, once `counters` are open. */
void stat_events_describe(const struct event_list *events, const struct counter_set *counters,
			  const struct target *target, struct counts *counts);
