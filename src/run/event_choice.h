/* The events that a name given to --event stands for. */
#pragma once

#include "run/session.h"

/*
 * The name of a kind, or that of a recorded event, such as one half of a hybrid CPU's. Unless
 * some event has just that name, "cycles" also names "cycles:u", and "sched_switch" names
 * "sched:sched_switch".
 */
bool event_is_chosen(const struct session *session, uint32_t kind, const struct event_desc *desc);

/* Whether the event has just that name. */
bool event_is_named(const struct event_kind *kind, const struct event_desc *desc,
		    const char *wanted);

/* Whether the name stands for any event that the recordings have told of. */
bool event_choice_exists(const struct session *session, const char *wanted);
