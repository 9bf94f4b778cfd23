/*
 * Gives each distinct key a dense id, counted from 0 in order of first appearance. Keys are any
 * bytes: strings, stacks, or structs without padding. Threads may share a table: a known key costs
 * no lock. All zeroes is empty.
 */
#pragma once

#include "base/arena.h"
#include "base/lock.h"
#include "base/vec.h"

#define NO_ID UINT32_MAX

struct intern_key {
	size_t size;
	uint8_t data[];
};

/* When it is full it is replaced, and kept for those who still read it. */
struct intern_index {
	struct intern_index *outgrown;
	size_t capacity;           /* of slots: a power of two */
	_Atomic(uint64_t) *slots;  /* a hash and an id + 1 */
	struct intern_key *keys[]; /* by id */
};

struct intern {
	_Atomic(struct intern_index *) index;
	_Atomic(uint32_t) count;
	pthread_mutex_t lock;
	struct arena storage;
};

uint32_t intern_add(struct intern *table, const void *key, size_t size);

/* NO_ID if absent. */
uint32_t intern_find(const struct intern *table, const void *key, size_t size);

void intern_free(struct intern *table);

static inline uint32_t intern_count(const struct intern *table)
{
	return atomic_load_explicit(&table->count, memory_order_acquire);
}

/* Stored keys never move, are aligned to eight bytes and are followed by a NUL. */
static inline struct bytes intern_key(const struct intern *table, uint32_t id)
{
	const struct intern_key *key =
		atomic_load_explicit(&table->index, memory_order_acquire)->keys[id];

	return bytes_of(key->data, key->size);
}

/* For a batch of ids, two passes make the keys arrive side by side: `is_second` tells which. */
static inline void intern_prefetch(const struct intern *table, uint32_t id, bool is_second)
{
	struct intern_key *const *key =
		&atomic_load_explicit(&table->index, memory_order_acquire)->keys[id];

	__builtin_prefetch(is_second ? (const void *)*key : key);
}

static inline uint32_t intern_add_string(struct intern *table, const char *string)
{
	return intern_add(table, string, __builtin_strlen(string));
}

static inline const char *intern_string(const struct intern *table, uint32_t id)
{
	return (const char *)intern_key(table, id).data;
}
