/* What CPU time amounts to in cycles, for a recording that samples those. */
#pragma once

#include "record/capture/counters.h"

/*
 * The target's cycles so far; 0 if they are not sampled. Where the kernel's may not be counted,
 * `system_ns` has as many for each nanosecond as `user_ns`.
 */
uint64_t cycle_count(const struct counter_set *counters, const struct event_list *events,
		     uint64_t user_ns, uint64_t system_ns);
