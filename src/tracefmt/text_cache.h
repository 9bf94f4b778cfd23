/*
 * Remembers the texts of numbers, such as addresses or sets of flags, up to a bound. Threads share
 * it without a lock. All zeroes is empty.
 */
#pragma once

#include <stdatomic.h>

#include "base/alloc.h"
#include "base/buf.h"
#include "base/hash.h"

enum { TEXT_CACHE_SLOTS = 1 << 15, TEXT_CACHE_PROBES = 8, TEXT_CACHE_LONGEST = 256 };

struct cached_text {
	const void *maker;
	uint64_t number;
	uint16_t size;
	bool is_known;
	char text[];
};

struct text_cache {
	_Atomic(struct cached_text *) slots[TEXT_CACHE_SLOTS + TEXT_CACHE_PROBES];
	_Atomic(bool) is_used;
};

/* Appends a number's text. False if that may not be the kernel's. */
typedef bool number_text_fn(const void *maker, uint64_t number, struct buf *out);

/* Like `put`, which it calls unless it has that maker's text for the number. */
static inline bool text_cache_put(struct text_cache *cache, number_text_fn *put, const void *maker,
				  uint64_t number, struct buf *out)
{
	size_t at = hash_pair((uintptr_t)maker, number) % TEXT_CACHE_SLOTS, start = out->size;
	size_t end = at + TEXT_CACHE_PROBES;
	struct cached_text *cached, *none = NULL;

	for (; at < end && (cached = cache->slots[at]); at++) {
		if (cached->maker == maker && cached->number == number) {
			buf_put_slack(out, bytes_of(cached->text, cached->size));
			return cached->is_known;
		}
	}
	bool is_known = put(maker, number, out);
	size_t size = out->size - start;

	if (at == end || !size || size > TEXT_CACHE_LONGEST)
		return is_known;
	cached = xmalloc(sizeof(*cached) + size + BUF_SLACK);
	*cached = (struct cached_text){maker, number, (uint16_t)size, is_known};
	memcpy(cached->text, out->data + start, size);
	cache->is_used = true;
	if (!atomic_compare_exchange_strong(&cache->slots[at], &none, cached))
		free(cached);
	return is_known;
}

static inline void text_cache_free(struct text_cache *cache)
{
	for (size_t i = 0; cache->is_used && i < COUNT_OF(cache->slots); i++)
		free(cache->slots[i]);
	free(cache);
}
