#include "run/event_choice.h"

#include "run/session_state.h"

static bool is_short_for(const char *wanted, const char *name)
{
	const char *colon = strchr(name, ':');

	return (starts_with(name, wanted) && strchr(":/", name[strlen(wanted)])) ||
	       (colon && streq(colon + 1, wanted));
}

bool event_is_named(const struct event_kind *kind, const struct event_desc *desc,
		    const char *wanted)
{
	return streq(wanted, kind->name) || streq(wanted, desc->name);
}

bool event_is_chosen(const struct session *session, uint32_t kind, const struct event_desc *desc)
{
	const char *wanted = session->options.event;
	const struct event_kind *its = &session->kinds.items[kind];

	if (session->has_exact_event)
		return event_is_named(its, desc, wanted);
	return is_short_for(wanted, its->name) || is_short_for(wanted, desc->name);
}

bool event_choice_exists(const struct session *session, const char *wanted)
{
	vec_each(kind, &session->kinds)
		if (is_short_for(wanted, kind->name))
			return true;
	vec_each(stream, &session->streams)
		vec_each(desc, &(*stream)->recording->events)
			if (is_short_for(wanted, (*desc)->name))
				return true;
	return false;
}
