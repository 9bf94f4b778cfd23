/*
 * A hybrid CPU has a PMU for each kind of core, so a hardware event is recorded once for each:
 * "cpu_core/cycles/u" and "cpu_atom/cycles/u" are the two halves of "cycles:u".
 */
#pragma once

#include "event/recording.h"

struct core_event {
	struct buf pmu;      /* differs between the halves */
	struct buf identity; /* is equal for the halves */
	struct buf name;     /* of the whole */
};

/* False unless the event is confined to one kind of core. `found` starts as all zeroes. */
bool core_event_of(const struct event_desc *desc, struct core_event *found);

void core_event_free(struct core_event *event);
