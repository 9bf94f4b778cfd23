#include "base/map.h"

#include "base/alloc.h"

static struct map_entry *probe(const struct map *map, uint64_t key)
{
	for (size_t i = hash_u64(key);; i++) {
		struct map_entry *entry = &map->entries[i & (map->capacity - 1)];

		if (!entry->used || entry->key == key)
			return entry;
	}
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = MAX(old.capacity * 2, 8);
	map->entries = xcalloc_table(map->capacity, sizeof(*map->entries));
	for (struct map_entry *entry = NULL; (entry = map_next(&old, entry));)
		*probe(map, entry->key) = *entry;
	free(old.entries);
}

union map_value *map_slot(struct map *map, uint64_t key)
{
	if (UNLIKELY(map->count * 3 >= map->capacity * 2))
		grow(map);
	struct map_entry *entry = probe(map, key);

	if (!entry->used) {
		*entry = (struct map_entry){.key = key, .used = true};
		map->count++;
	}
	return &entry->value;
}

void map_remove(struct map *map, uint64_t key)
{
	if (!map_find(map, key))
		return;
	size_t mask = map->capacity - 1, hole = (size_t)(probe(map, key) - map->entries);

	/* Pull back each later entry that the hole would hide from its probe. */
	for (size_t i = (hole + 1) & mask; map->entries[i].used; i = (i + 1) & mask) {
		size_t home = hash_u64(map->entries[i].key) & mask;

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole].used = false;
	map->count--;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
	for (size_t i = previous ? (size_t)(previous - map->entries) + 1 : 0; i < map->capacity;
	     i++)
		if (map->entries[i].used)
			return &map->entries[i];
	return NULL;
}

void map_free(struct map *map)
{
	free(map->entries);
	*map = (struct map){0};
}

void map_free_with_values(struct map *map)
{
	for (struct map_entry *entry = NULL; (entry = map_next(map, entry));)
		free(entry->value.pointer);
	map_free(map);
}
