/* Address ranges in order. A new range replaces what it covers, as mmap does. */
#pragma once

#include "base/vec.h"

struct range {
	uint64_t start, end;
	uint64_t bias; /* address - bias is the offset in `owner`; splitting keeps it */
	void *owner;
};

typedef VEC(struct range) range_map;

/* The first range that ends after `address`, or NULL. */
const struct range *range_map_from(const range_map *map, uint64_t address);

/* The range that holds `address`, or NULL. */
const struct range *range_map_find(const range_map *map, uint64_t address);

/* A range without an owner only clears. */
void range_map_set(range_map *map, struct range range);
