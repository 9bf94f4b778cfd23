#include "analysis/spans/kmem_pages.h"

struct block {
	uint64_t pfn;
	unsigned order;
	uint32_t owner;
};

static uint64_t pages_in(unsigned order)
{
	return UINT64_C(1) << order;
}

void page_blocks_hold(struct page_blocks *blocks, uint64_t pfn, unsigned order, uint32_t owner)
{
	map_slot(&blocks->by_pfn, pfn)->number = map_key_pair(order, owner);
	blocks->orders |= 1U << order;
}

static bool block_at(const struct page_blocks *blocks, uint64_t pfn, struct block *block)
{
	const union map_value *value = map_find(&blocks->by_pfn, pfn);

	if (value)
		*block = (struct block){pfn, (unsigned)(value->number >> 32),
					(uint32_t)value->number};
	return value != NULL;
}

/* The block that holds all of the range. */
static bool find_enclosing(const struct page_blocks *blocks, uint64_t pfn, unsigned order,
			   struct block *block)
{
	for (unsigned outer = order; blocks->orders >> outer; outer++)
		if (blocks->orders >> outer & 1 && block_at(blocks, pfn >> outer << outer, block) &&
		    block->order >= outer)
			return true;
	return false;
}

uint64_t page_blocks_release(struct page_blocks *blocks, uint64_t pfn, unsigned order,
			     pages_released_fn *released, void *context)
{
	struct block block;
	uint64_t pages = 0;

	if (find_enclosing(blocks, pfn, order, &block)) {
		map_remove(&blocks->by_pfn, block.pfn);
		/* What stays is the range's buddy at each order up to the block's. */
		for (unsigned part = order; part < block.order; part++)
			page_blocks_hold(blocks, (pfn >> part ^ 1) << part, part, block.owner);
		released(context, block.owner, pages_in(order));
		return pages_in(order);
	}
	for (uint64_t i = 0; order && i < pages_in(order); i++) {
		if (!block_at(blocks, pfn + i, &block))
			continue;
		map_remove(&blocks->by_pfn, block.pfn);
		released(context, block.owner, pages_in(block.order));
		pages += pages_in(block.order);
	}
	return pages;
}

void page_blocks_free(struct page_blocks *blocks)
{
	map_free(&blocks->by_pfn);
	blocks->orders = 0;
}
