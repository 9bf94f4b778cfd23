#include "pipeline/event_choice.h"

typedef bool name_test(const char *wanted, const char *name);

static bool is_exactly(const char *wanted, const char *name)
{
	return streq(wanted, name);
}

static bool is_short_for(const char *wanted, const char *name)
{
	const char *colon = strchr(name, ':');

	return (starts_with(name, wanted) && strchr(":/", name[strlen(wanted)])) ||
	       (colon && streq(colon + 1, wanted));
}

static bool names_any(const struct session *session, const char *wanted, name_test *names)
{
	vec_each(kind, &session->kinds)
		if (names(wanted, kind->name))
			return true;
	vec_each(stream, &session->streams)
		vec_each(desc, &(*stream)->recording->events)
			if (names(wanted, (*desc)->name))
				return true;
	return false;
}

bool event_is_chosen(const struct session *session, const char *wanted, uint32_t kind,
		     const struct event_desc *desc)
{
	name_test *names = names_any(session, wanted, is_exactly) ? is_exactly : is_short_for;

	return names(wanted, session->kinds.items[kind].name) || names(wanted, desc->name);
}

bool event_choice_exists(const struct session *session, const char *wanted)
{
	return names_any(session, wanted, is_short_for);
}
