/* The events of a wall-clock profile (--off-cpu). */
#pragma once

#include "record/events/sampling.h"

/*
 * Adds a clock if the list has none and, as far as this user may have them, an event that takes
 * the stack at each context switch and one for wake-ups.
 */
bool wall_clock_add_events(struct event_list *events, const struct sampling_options *options,
			   const struct target *target, notice_fn *notice, struct error *err);
