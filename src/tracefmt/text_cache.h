/* Remembers the text of a number, such as an address or a set of flags, in a bounded map. */
#pragma once

#include "base/arena.h"
#include "base/buf.h"
#include "base/map.h"

enum {
	TEXT_CACHE_ENTRIES = 16384,
	TEXT_CACHE_LONGEST = 256,
};

struct cached_text {
	uint16_t size;
	bool is_known;
	char text[];
};

/* Appends the number's text to `out`, or returns NULL. */
static inline const struct cached_text *text_cache_put(const struct map *cache, uint64_t number,
						       struct buf *out)
{
	const struct cached_text *cached = map_get(cache, number);

	if (cached)
		buf_put(out, cached->text, cached->size);
	return cached;
}

/* The number's text is what `out` holds from `start` on. */
static inline void text_cache_add(struct map *cache, struct arena *arena, uint64_t number,
				  const struct buf *out, size_t start, bool is_known)
{
	size_t size = out->size - start;

	if (cache->count >= TEXT_CACHE_ENTRIES || !size || size > TEXT_CACHE_LONGEST)
		return;

	struct cached_text *cached = arena_alloc(arena, sizeof(*cached) + size);

	cached->size = (uint16_t)size;
	cached->is_known = is_known;
	memcpy(cached->text, out->data + start, size);
	map_slot(cache, number)->pointer = cached;
}
