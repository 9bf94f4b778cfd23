/*
 * Numbers some of many dense ids from 0, without hashing. Clearing takes no time, so a set that is
 * kept costs each use only the ids that it meets. All zeroes is empty.
 */
#pragma once

#include "base/vec.h"

struct id_set {
	VEC(uint32_t) numbers; /* by id; stale unless `ids` agrees */
	VEC(uint32_t) ids;     /* by number */
};

/* The id's number: for a new one, the count of those before it. */
static inline uint32_t id_set_add(struct id_set *set, uint32_t id)
{
	uint32_t *number = vec_slot(&set->numbers, id);

	if (UNLIKELY(*number >= set->ids.count || set->ids.items[*number] != id)) {
		*number = (uint32_t)set->ids.count;
		vec_push(&set->ids, id);
	}
	return *number;
}

static inline void id_set_clear(struct id_set *set)
{
	set->ids.count = 0;
}

static inline void id_set_free(struct id_set *set)
{
	vec_free(&set->numbers);
	vec_free(&set->ids);
}
