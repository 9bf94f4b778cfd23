#include "base/intern.h"

#include "base/hash.h"

struct intern_slot {
	uint32_t hash;
	uint32_t id_plus_one;
};

static inline struct intern_slot *probe(const struct intern *table, struct bytes key, uint32_t hash)
{
	for (size_t i = hash;; i++) {
		struct intern_slot *slot = &table->slots[i & (table->capacity - 1)];

		if (!slot->id_plus_one ||
		    (slot->hash == hash &&
		     bytes_equal(intern_key(table, slot->id_plus_one - 1), key)))
			return slot;
	}
}

static void grow(struct intern *table)
{
	size_t capacity = MAX(table->capacity * 2, 16);
	struct intern_slot *slots = xcalloc_table(capacity, sizeof(*slots));

	for (size_t from = 0; from < table->capacity; from++) {
		if (!table->slots[from].id_plus_one)
			continue;
		size_t to = table->slots[from].hash;

		while (slots[to & (capacity - 1)].id_plus_one)
			to++;
		slots[to & (capacity - 1)] = table->slots[from];
	}
	free(table->slots);
	table->slots = slots;
	table->capacity = capacity;
}

uint32_t intern_add(struct intern *table, const void *key, size_t size)
{
	if (UNLIKELY(table->keys.count * 2 >= table->capacity))
		grow(table);
	uint32_t hash = (uint32_t)hash_bytes(key, size);
	struct intern_slot *slot = probe(table, bytes_of(key, size), hash);

	if (!slot->id_plus_one) {
		vec_push(&table->keys, bytes_of(arena_copy(&table->storage, key, size), size));
		*slot = (struct intern_slot){hash, intern_count(table)};
	}
	return slot->id_plus_one - 1;
}

uint32_t intern_find(const struct intern *table, const void *key, size_t size)
{
	if (!table->capacity)
		return NO_ID;
	return probe(table, bytes_of(key, size), (uint32_t)hash_bytes(key, size))->id_plus_one - 1;
}

void intern_free(struct intern *table)
{
	free(table->slots);
	vec_free(&table->keys);
	arena_free(&table->storage);
	*table = (struct intern){0};
}
