/* The events that every kernel knows by number: software, generic hardware and cache events. */
#pragma once

#include "base/nearest.h"

struct generic_event {
	const char *name;
	const char *other_name; /* or NULL */
	uint32_t type;
	uint64_t config;
};

extern const struct generic_event generic_events[]; /* the last has no name */

/* Appends the usual names of the cache events, such as "L1-dcache-load-misses". */
void cache_event_names(string_list *names);

/* Takes all of the above, in any of perf's spellings, and raw codes such as "r1a8". */
bool event_name_parse(const char *name, uint32_t *type, uint64_t *config);
