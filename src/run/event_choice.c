#include "run/event_choice.h"

#include "run/session_state.h"

enum event_match event_match(const char *wanted, const char *name)
{
	const char *colon = strchr(name, ':');

	if (streq(name, wanted))
		return EVENT_IS_EXACT;
	if (colon && streq(colon + 1, wanted))
		return EVENT_HAS_SYSTEM;
	return starts_with(name, wanted) && strchr(":/", name[strlen(wanted)]) ? EVENT_GOES_ON
									       : EVENT_DIFFERS;
}

enum event_match event_match_recorded(const char *wanted, const struct event_kind *kind,
				      const struct event_desc *desc)
{
	return MAX(event_match(wanted, kind->name), event_match(wanted, desc->name));
}

bool event_is_chosen(const struct session *session, const char *wanted,
		     const struct event_kind *kind, const struct event_desc *desc)
{
	enum event_match match = event_match_recorded(wanted, kind, desc);

	vec_each(other, &session->kinds)
		if (!match || event_match_recorded(wanted, other, other->desc) > match)
			return false;
	return true;
}

bool event_choice_exists(const struct session *session)
{
	return session->best_match != EVENT_DIFFERS;
}
