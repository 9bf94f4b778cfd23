#include "base/shared_map.h"

#include "base/alloc.h"

static void fill_entry(struct shared_index *index, uint64_t key, void *value)
{
	size_t at = hash_u64(key);

	while (index->entries[at & index->mask].value)
		at++;
	atomic_store_explicit(&index->entries[at & index->mask].key, key, memory_order_relaxed);
	atomic_store_explicit(&index->entries[at & index->mask].value, value, memory_order_release);
}

static void grow(struct shared_map *map, struct shared_index *old)
{
	size_t capacity = old ? old->mask + 1 : 0, larger = MAX(capacity * 2, 16);
	struct shared_index *index = NEW(struct shared_index);

	*index = (struct shared_index){old, larger - 1,
				       xcalloc_table(larger, sizeof(*index->entries))};
	for (size_t i = 0; i < capacity; i++)
		if (old->entries[i].value)
			fill_entry(index, old->entries[i].key, old->entries[i].value);
	map->index = index;
	if (old)
		discard_pages(old->entries, capacity * sizeof(*old->entries));
}

void *shared_map_add_copy(struct shared_map *map, uint64_t key, const void *value, size_t size)
{
	assert(value);
	HOLD(&map->lock);
	void *kept = shared_map_get(map, key);

	if (!kept) {
		if (!map->index || map->count > map->index->mask / 4 * 3)
			grow(map, map->index);
		kept = size ? memcpy(arena_alloc(&map->copies, size), value, size) : (void *)value;
		fill_entry(map->index, key, kept);
		map->count++;
	}
	return kept;
}

void *shared_map_add(struct shared_map *map, uint64_t key, const void *value)
{
	return shared_map_add_copy(map, key, value, 0);
}

void shared_map_free(struct shared_map *map, void (*release)(void *value))
{
	struct shared_index *index = map->index;

	for (size_t i = 0; release && index && i <= index->mask; i++)
		if (index->entries[i].value)
			release(index->entries[i].value);
	for (struct shared_index *next; index; index = next) {
		next = index->outgrown;
		free(index->entries);
		free(index);
	}
	arena_free(&map->copies);
	*map = (struct shared_map){0};
}
