/* The events that this machine really offers: the kernel is asked to open each that it may lack. */
#pragma once

#include "record/events/event_list.h"

enum event_category {
	CATEGORY_HARDWARE,
	CATEGORY_SOFTWARE,
	CATEGORY_TOOL,
	CATEGORY_CACHE,
	CATEGORY_PMU,
	CATEGORY_TRACEPOINT,
	CATEGORY_COUNT
};

struct catalog_entry {
	const char *name;
	const char *other_name; /* or NULL */
	enum event_category category;
	const char *terms, *unit; /* of a PMU's event; or NULL */
	bool is_form;             /* no name, but how to write one, as "mem:ADDRESS" */
	bool needs_all_cpus;
	bool needs_privilege; /* that this user lacks */
};

/* Owns its strings. */
struct catalog {
	VEC(struct catalog_entry) entries;
	struct event_list events;
};

void catalog_init(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* Appends a category's events. If there are none, or none can be seen, fails and says why. */
bool catalog_load(struct catalog *catalog, enum event_category category, struct error *err);

/* Appends a tracepoint's own fields as they are declared, such as "unsigned long pfn". */
bool catalog_fields(struct catalog *catalog, const char *tracepoint, string_list *fields,
		    struct error *err);
