/* How a live session's user may change it, beside run/compaction.h. */
#pragma once

#include "run/session.h"

/* See machine_keep_mappings(). */
void session_keep_mappings(struct session *session);

/*
 * Applies what was learned from the host, between two events. It is not delivered. Its time, unless
 * that is unknown, brings in the JIT names that are due by then.
 */
void session_inject(struct session *session, const struct event *event);
