/*
 * Gives each distinct key a dense id, counted from 0 in order of first appearance. Keys are any
 * bytes: strings, stacks, or structs without padding. All zeroes is empty.
 */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#define NO_ID UINT32_MAX

struct intern {
	struct intern_slot *slots;
	size_t capacity; /* a power of two */
	VEC(struct bytes) keys;
	struct arena storage;
};

uint32_t intern_add(struct intern *table, const void *key, size_t size);

/* NO_ID if absent. */
uint32_t intern_find(const struct intern *table, const void *key, size_t size);

void intern_free(struct intern *table);

static inline uint32_t intern_count(const struct intern *table)
{
	return (uint32_t)table->keys.count;
}

/* Stored keys never move, are aligned to eight bytes and are followed by a NUL. */
static inline struct bytes intern_key(const struct intern *table, uint32_t id)
{
	return table->keys.items[id];
}

static inline uint32_t intern_add_string(struct intern *table, const char *string)
{
	return intern_add(table, string, __builtin_strlen(string));
}

static inline const char *intern_string(const struct intern *table, uint32_t id)
{
	return (const char *)intern_key(table, id).data;
}
