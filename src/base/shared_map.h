/*
 * A table from any 64-bit key to a pointer, for results that threads work out without a lock and
 * then share. A key keeps its first value. Looking up costs no lock. All zeroes is empty.
 */
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "base/lock.h"

struct shared_entry {
	_Atomic(uint64_t) key;
	_Atomic(void *) value; /* NULL if the entry is free */
};

/* When it is full it is replaced and zeroed, but kept for those who still read it. */
struct shared_index {
	struct shared_index *outgrown;
	size_t mask;
	struct shared_entry *entries;
};

struct shared_map {
	_Atomic(struct shared_index *) index;
	size_t count;
	pthread_mutex_t lock;
	struct arena copies;
};

/* NULL if absent. */
static inline void *shared_map_get(const struct shared_map *map, uint64_t key)
{
	const struct shared_index *index = map->index, *searched = NULL;
	void *value = NULL;

	for (; index != searched; index = map->index) {
		searched = index;
		for (size_t i = hash_u64(key);; i++) {
			const struct shared_entry *entry = &index->entries[i & index->mask];

			value = entry->value;
			if (!value || entry->key == key)
				break;
		}
	}
	return value;
}

/* Returns the key's value, which is another than `value` if a thread was quicker. */
void *shared_map_add(struct shared_map *map, uint64_t key, const void *value);

/* The same for a copy of `size` bytes, which lasts as long as the map. */
void *shared_map_add_copy(struct shared_map *map, uint64_t key, const void *value, size_t size);

/* Evaluates `work`, without a lock, unless the key has its result. The key is evaluated twice. */
#define shared_map_memo(map, key, type, work)             \
	(*(type *)(__extension__ shared_map_get(map, key) \
			   ?: shared_map_add_copy(map, key, (type[]){work}, sizeof(type))))

/* `release`, unless it is NULL, gets each value. */
void shared_map_free(struct shared_map *map, void (*release)(void *value));
