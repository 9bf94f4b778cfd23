/*
 * Gives each thread of a running process exactly one set of counters. A thread that starts
 * meanwhile inherits all, some or none of its parent's, and counts cannot be told apart afterwards
 * as samples can.
 */
#pragma once

#include "record/perf/counters.h"

/*
 * As counter_set_open(), for attached tasks and events that are inherited. `*is_whole` says whether
 * all threads are sure to be counted. None is counted twice in any case.
 */
bool stat_attach(struct counter_set *set, struct event_list *events, const struct target *target,
		 bool *is_whole, struct error *err);
