/*
 * A side table for dense ids that threads share. Its items start as zeroes and never move; how they
 * are guarded is up to their type. All zeroes is empty.
 */
#pragma once

#include <stdatomic.h>

#include "base/alloc.h"

enum { SHARED_VEC_FIRST_BITS = 8 }; /* each chunk is twice as long as the one before */

struct shared_vec {
	_Atomic(char *) chunks[33 - SHARED_VEC_FIRST_BITS];
};

#define SHARED_VEC(type)               \
	union {                        \
		struct shared_vec any; \
		type *item_type;       \
	}

char *shared_vec_add_chunk(struct shared_vec *vec, unsigned bits, size_t item_size);
void shared_vec_free_chunks(struct shared_vec *vec);

static inline void *shared_vec_item(struct shared_vec *vec, uint32_t id, size_t item_size)
{
	uint64_t at = (uint64_t)id + (1 << SHARED_VEC_FIRST_BITS);
	unsigned bits = 63 - (unsigned)__builtin_clzll(at);
	char *chunk = atomic_load_explicit(&vec->chunks[bits - SHARED_VEC_FIRST_BITS],
					   memory_order_acquire);

	if (UNLIKELY(!chunk))
		chunk = shared_vec_add_chunk(vec, bits, item_size);
	return chunk + (at ^ UINT64_C(1) << bits) * item_size;
}

#define shared_vec_slot(vec, id) \
	((__typeof__((vec)->item_type))shared_vec_item(&(vec)->any, id, sizeof(*(vec)->item_type)))

#define shared_vec_free(vec) shared_vec_free_chunks(&(vec)->any)
