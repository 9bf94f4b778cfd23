/* What a recording needs so that its samples can be held against the kernel's CPU time. */
#pragma once

#include "record/events/sampling.h"

/* Marks the events that measure CPU time, and gives them and the side band their twins. */
void cpu_time_configure(struct event_list *events, const struct target *target);

/* The attr of an event's twin, once its own is final. */
struct perf_event_attr twin_attr(const struct event_spec *spec);
