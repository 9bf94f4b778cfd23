/* An open-addressing table from any 64-bit key to a number or a pointer. All zeroes is empty. */
#pragma once

#include "base/hash.h"

union map_value {
	uint64_t number;
	void *pointer;
};

struct map_entry {
	uint64_t key;
	union map_value value;
	bool used;
};

struct map {
	struct map_entry *entries;
	size_t capacity; /* a power of two */
	size_t count;
};

/* NULL if absent. Pointers to values last until the next insertion or removal. */
static inline union map_value *map_find(const struct map *map, uint64_t key)
{
	if (!map->count)
		return NULL;
	for (size_t i = hash_u64(key);; i++) {
		struct map_entry *entry = &map->entries[i & (map->capacity - 1)];

		if (!entry->used)
			return NULL;
		if (entry->key == key)
			return &entry->value;
	}
}

/* The pointer stored for `key`, or NULL. */
static inline void *map_get(const struct map *map, uint64_t key)
{
	const union map_value *value = map_find(map, key);

	return value ? value->pointer : NULL;
}

/* The key's value, added as zero if it was absent. */
union map_value *map_slot(struct map *map, uint64_t key);

void map_remove(struct map *map, uint64_t key);

/* The entry after `previous`, or the first after NULL, in no useful order. NULL at the end. */
struct map_entry *map_next(const struct map *map, const struct map_entry *previous);

void map_free(struct map *map);

/* For a map whose values are pointers from malloc(). */
void map_free_with_values(struct map *map);

static inline uint64_t map_key_pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}
