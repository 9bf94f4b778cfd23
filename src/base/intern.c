#include "base/intern.h"

#include "base/hash.h"

static inline uint32_t probe(const struct intern_index *index, struct bytes key, uint32_t hash)
{
	for (size_t i = hash; index; i++) {
		uint64_t slot = atomic_load_explicit(&index->slots[i & (index->capacity - 1)],
						     memory_order_acquire);

		if (!slot)
			break;
		if (slot >> 32 != hash)
			continue;
		const struct intern_key *known = index->keys[(uint32_t)slot - 1];

		if (bytes_equal(bytes_of(known->data, known->size), key))
			return (uint32_t)slot - 1;
	}
	return NO_ID;
}

static void fill_slot(struct intern_index *index, uint64_t slot)
{
	size_t at = slot >> 32, mask = index->capacity - 1;

	while (atomic_load_explicit(&index->slots[at & mask], memory_order_relaxed))
		at++;
	atomic_store_explicit(&index->slots[at & mask], slot, memory_order_release);
}

static struct intern_index *grow(struct intern *table, struct intern_index *old)
{
	size_t capacity = old ? old->capacity * 2 : 16;
	struct intern_index *index = xmalloc(sizeof(*index) + capacity / 2 * sizeof(void *));

	*index = (struct intern_index){old, capacity, xcalloc_table(capacity, sizeof(uint64_t))};
	if (old)
		memcpy(index->keys, old->keys, old->capacity / 2 * sizeof(void *));
	for (size_t i = 0; old && i < old->capacity; i++) {
		uint64_t slot = atomic_load_explicit(&old->slots[i], memory_order_relaxed);

		if (slot)
			fill_slot(index, slot);
	}
	atomic_store_explicit(&table->index, index, memory_order_release);
	/* Who reads them now finds nothing, and asks again with the lock. */
	if (old)
		discard_pages(old->slots, old->capacity * sizeof(uint64_t));
	return index;
}

static uint32_t add_locked(struct intern *table, struct bytes key, uint32_t hash)
{
	HOLD(&table->lock);
	struct intern_index *index = table->index;
	uint32_t id = probe(index, key, hash);

	if (id != NO_ID)
		return id;
	id = intern_count(table);
	if (!index || id == index->capacity / 2)
		index = grow(table, index);
	struct intern_key *stored = arena_alloc(&table->storage, sizeof(*stored) + key.size + 1);

	stored->size = key.size;
	if (key.size)
		memcpy(stored->data, key.data, key.size);
	index->keys[id] = stored;
	atomic_store_explicit(&table->count, id + 1, memory_order_release);
	fill_slot(index, (uint64_t)hash << 32 | (id + 1));
	return id;
}

uint32_t intern_add(struct intern *table, const void *key, size_t size)
{
	uint32_t hash = (uint32_t)hash_bytes(key, size);
	uint32_t id = probe(table->index, bytes_of(key, size), hash);

	return id != NO_ID ? id : add_locked(table, bytes_of(key, size), hash);
}

uint32_t intern_find(const struct intern *table, const void *key, size_t size)
{
	for (;;) {
		const struct intern_index *index = table->index;
		uint32_t id = probe(index, bytes_of(key, size), (uint32_t)hash_bytes(key, size));

		if (id != NO_ID || index == table->index)
			return id;
	}
}

void intern_free(struct intern *table)
{
	for (struct intern_index *index = table->index, *next; index; index = next) {
		next = index->outgrown;
		free(index->slots);
		free(index);
	}
	arena_free(&table->storage);
	*table = (struct intern){0};
}
