/* The part of a filter that asks where a sample was taken. */
#pragma once

#include "sequence/filter.h"
#include "stack/locations.h"

bool filter_passes_code(const struct filter *filter, struct locations *locations,
			uint32_t location);

/* By the whole filter, for a sample with that stack. */
bool filter_passes_sample(const struct filter *filter, const struct event *event, const char *comm,
			  struct locations *locations, uint32_t stack);
