#include "run/live_session.h"

static struct machine *live_machine(const struct session *session)
{
	assert(session_options(session)->is_live);
	return session_stream(session, 0)->machine;
}

void session_keep_mappings(struct session *session)
{
	machine_keep_mappings(live_machine(session));
}

void session_inject(struct session *session, const struct event *event)
{
	if (event->time != TIME_UNKNOWN)
		machine_advance(live_machine(session), event->time);
	machine_apply(live_machine(session), event);
}
