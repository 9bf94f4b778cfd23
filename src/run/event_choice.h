/* The events that a name on the command line stands for. */
#pragma once

#include "run/session.h"

/* From worse to better. A name stands for those events of a session that it matches best. */
enum event_match {
	EVENT_DIFFERS,
	EVENT_GOES_ON,    /* "cycles" for "cycles:u" */
	EVENT_HAS_SYSTEM, /* "sched_switch" for "sched:sched_switch" */
	EVENT_IS_EXACT,
};

enum event_match event_match(const char *wanted, const char *name);

/* By the name of its kind, or as it was recorded, such as one half of a hybrid CPU's. */
enum event_match event_match_recorded(const char *wanted, const struct event_kind *kind,
				      const struct event_desc *desc);

bool event_is_chosen(const struct session *session, const char *wanted,
		     const struct event_kind *kind, const struct event_desc *desc);

/* Whether the session's option `event` stands for any that the recordings have told of. */
bool event_choice_exists(const struct session *session);
