#include "event/hybrid.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/parse.h"

/* By name, since a recording does not mark them. Other PMUs also come in pairs, as AMD's IBS. */
static bool starts_with_core_pmu(const char *name)
{
	return MATCHES_ANY(starts_with, name, "cpu_", "armv7_", "armv8_", "armv9_", "apple_");
}

/* These say how an event is sampled, which may differ between the kinds of core. */
static bool is_sampling_term(const char *term)
{
	return MATCHES_ANY(starts_with, term,
			   "period=", "freq=", "call-graph=", "stack-size=", "max-stack=");
}

/* PMU/TERMS/MODIFIERS, or as some versions of perf write it, PMU/TERMS:MODIFIERS/. */
static bool read_name(const char *name, struct core_event *found)
{
	const char *open = strchr(name, '/'), *close = strrchr(name, '/');
	SCOPED_STRING_LIST terms = {0};

	if (open == close || !starts_with_core_pmu(name))
		return false;
	SCOPED_FREE char *inside = xstrndup(open + 1, (size_t)(close - open - 1));
	char *colon = strchr(inside, ':');
	const char *modifiers = colon ? colon + 1 : close + 1 + (close[1] == ':');

	if (colon)
		*colon = '\0';
	string_list_split(&terms, inside, ",");
	vec_each(term, &terms)
		if (!is_sampling_term(*term))
			buf_printf(&found->identity, "%s%s", found->identity.size ? "," : "",
				   *term);
	const char *event = buf_string(&found->identity);

	buf_put(&found->pmu, name, (size_t)(open - name));
	if (!*event || strchr(event, '='))
		buf_printf(&found->name, "cpu/%s/%s", event, modifiers);
	else
		buf_printf(&found->name, "%s%s%s", event, *modifiers ? ":" : "", modifiers);
	return true;
}

/* Whatever it is named, a generic event has its PMU's type in the upper half of its config. */
static bool read_config(const struct event_desc *desc, struct core_event *found)
{
	if ((desc->type != PERF_TYPE_HARDWARE && desc->type != PERF_TYPE_HW_CACHE) ||
	    !(desc->config >> 32))
		return false;
	buf_put_dec(&found->pmu, desc->config >> 32);
	buf_printf(&found->identity, "%" PRIu32 " %" PRIu32, desc->type, (uint32_t)desc->config);
	buf_puts(&found->name, desc->name);
	return true;
}

bool core_event_of(const struct event_desc *desc, struct core_event *found)
{
	if (!read_name(desc->name, found) && !read_config(desc, found))
		return false;
	/* Not the modifiers: one kind of core may be more precise than the other. */
	buf_printf(&found->identity, " %d %d", desc->excludes_user, desc->excludes_kernel);
	return true;
}

void core_event_free(struct core_event *event)
{
	buf_free(&event->pmu);
	buf_free(&event->identity);
	buf_free(&event->name);
}
