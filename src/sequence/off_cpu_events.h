/* Which events of a recording make a wall-clock profile. */
#pragma once

#include "event/recording.h"

struct off_cpu_events {
	const struct event_desc *clock;
	const struct event_desc *switch_out; /* has the stack of each context switch; or NULL */
	const struct event_desc *wakeup;     /* or NULL */
	const struct event_desc *wall_clock; /* takes the place of them all */
	uint32_t woken_at;                   /* where a wakeup's data names the thread */
	bool has_all_wakeups;                /* so a thread without one still sleeps */
};

/* False if the recording is no such profile. Otherwise adds `wall_clock` to it. */
bool off_cpu_events_find(struct off_cpu_events *events, struct recording *recording);
