/* The events of `sonde stat`: which they are by default, and what their counts will mean. */
#pragma once

#include "event/counts.h"
#include "record/capture/counters.h"

enum { STAT_MOST_DETAIL = 3 };

/* Adds perf's default set if the list is empty, and the cache events of `detail` times -d. */
bool stat_events_complete(struct event_list *events, const struct target *target, unsigned detail,
			  struct error *err);

/* Whether it may happen only in the kernel, which it leaves out, so that it would read 0. */
bool stat_event_is_blind(const struct event_spec *spec);

/* Fills the events of `counts`, once `counters` are open. */
void stat_events_describe(const struct event_list *events, const struct counter_set *counters,
			  const struct target *target, struct counts *counts);
