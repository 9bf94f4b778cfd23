/*
 * Address ranges in order. A new range replaces what it covers, as mmap does. A look-up and a
 * change cost O(log n), and a copy O(1): copies share all that neither has changed, so one thread
 * must own them all, while any may read one. All zeroes is empty.
 */
#pragma once

#include "base/map.h"

struct range {
	uint64_t start, end;
	uint64_t bias; /* address - bias is the offset in `owner`; splitting keeps it */
	void *owner;
};

typedef struct {
	struct range_node *root;
} range_map;

/* The first range that ends after `address`, or NULL. It lasts until the map changes. */
const struct range *range_map_from(const range_map *map, uint64_t address);

/* The range that holds `address`, or NULL. */
const struct range *range_map_find(const range_map *map, uint64_t address);

static inline bool range_map_overlaps(const range_map *map, struct range range)
{
	const struct range *first = range_map_from(map, range.start);

	return first && first->start < range.end;
}

#define range_map_each(item, map)                                     \
	for (const struct range *item = range_map_from(map, 0); item; \
	     item = range_map_from(map, item->end))

static inline bool range_map_is_empty(const range_map *map)
{
	return !map->root;
}

/* A range without an owner only clears. */
void range_map_set(range_map *map, struct range range);

range_map range_map_copy(const range_map *map);

/* Leaves it empty. */
void range_map_free(range_map *map);

/*
 * For owners that have moved: replaces each by what `moved` returns, also in the copies that share
 * the range. `seen` is kept from one copy to the next, so that no range is moved twice.
 */
void range_map_move_owners(range_map *map, void *(*moved)(void *context, void *owner),
			   void *context, struct map *seen);
