/*
 * Which blocks of pages are allocated, and whose they are. As in the kernel's buddy allocator, a
 * block is 2^order pages at a multiple of its size, and may be freed in parts.
 */
#pragma once

#include "base/map.h"
#include "event/page_events.h"

enum { PAGE_ERA_MAX = (1 << 28) - 1 };

/* All zeroes is empty. */
struct page_blocks {
	struct map by_pfn;
	uint32_t orders; /* a bit for each order that was ever held */
	uint32_t era;    /* of the blocks that are held now; it goes up to PAGE_ERA_MAX */
};

/* The range must be free: release it first. */
void page_blocks_hold(struct page_blocks *blocks, uint64_t pfn, unsigned order, uint32_t owner);

typedef void pages_fn(void *context, uint32_t owner, uint64_t pages);

/* Tells `released` whose pages were in the range, and returns how many there were. */
uint64_t page_blocks_release(struct page_blocks *blocks, uint64_t pfn, unsigned order,
			     pages_fn *released, void *context);

/* Tells `visit` of the pages that have been held since before that era. */
void page_blocks_visit_older(const struct page_blocks *blocks, uint32_t era, pages_fn *visit,
			     void *context);

void page_blocks_free(struct page_blocks *blocks);
