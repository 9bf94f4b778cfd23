/* Many small allocations that never move and are freed together. All zeroes is empty. */
#pragma once

#include "base/common.h"

struct arena {
	struct arena_block *blocks, *current;
	uint8_t *next;
	size_t left;
	size_t block_size;
};

/* Zeroed, and aligned to eight bytes. */
void *arena_alloc(struct arena *arena, size_t size) __attribute__((returns_nonnull));

/* The copy is followed by a NUL. */
void *arena_copy(struct arena *arena, const void *data, size_t size)
	__attribute__((returns_nonnull));

/* Takes no memory for no bytes. */
static inline struct bytes arena_copy_bytes(struct arena *arena, struct bytes bytes)
{
	return bytes_of(bytes.size ? arena_copy(arena, bytes.data, bytes.size) : NULL, bytes.size);
}

char *arena_strdup(struct arena *arena, const char *string);
char *arena_printf(struct arena *arena, const char *format, ...) PRINTF_LIKE(2, 3);

/* Ends all allocations, and keeps some memory for the next. */
void arena_clear(struct arena *arena);
void arena_free(struct arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
