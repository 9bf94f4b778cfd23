#include "analysis/spans/kmem_pages.h"

struct block {
	uint64_t pfn;
	unsigned order;
	uint32_t owner, era;
};

enum { ORDER_BITS = 4 };

static uint64_t pages_in(unsigned order)
{
	return UINT64_C(1) << order;
}

static void put_block(struct page_blocks *blocks, struct block block)
{
	map_slot(&blocks->by_pfn, block.pfn)->number =
		map_key_pair(block.era << ORDER_BITS | block.order, block.owner);
	blocks->orders |= 1U << block.order;
}

static struct block unpack(uint64_t pfn, uint64_t number)
{
	uint32_t high = (uint32_t)(number >> 32);

	return (struct block){pfn, high % (1 << ORDER_BITS), (uint32_t)number, high >> ORDER_BITS};
}

void page_blocks_hold(struct page_blocks *blocks, uint64_t pfn, unsigned order, uint32_t owner)
{
	put_block(blocks, (struct block){pfn, order, owner, blocks->era});
}

static bool block_at(const struct page_blocks *blocks, uint64_t pfn, struct block *block)
{
	const union map_value *value = map_find(&blocks->by_pfn, pfn);

	if (value)
		*block = unpack(pfn, value->number);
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
			     pages_fn *released, void *context)
{
	struct block block;
	uint64_t pages = 0;

	if (find_enclosing(blocks, pfn, order, &block)) {
		map_remove(&blocks->by_pfn, block.pfn);
		/* What stays is the range's buddy at each order up to the block's. */
		for (unsigned part = order; part < block.order; part++)
			put_block(blocks, (struct block){(pfn >> part ^ 1) << part, part,
							 block.owner, block.era});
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

void page_blocks_visit_older(const struct page_blocks *blocks, uint32_t era, pages_fn *visit,
			     void *context)
{
	for (const struct map_entry *entry = NULL; (entry = map_next(&blocks->by_pfn, entry));) {
		struct block block = unpack(entry->key, entry->value.number);

		if (block.era < era)
			visit(context, block.owner, pages_in(block.order));
	}
}

void page_blocks_free(struct page_blocks *blocks)
{
	map_free(&blocks->by_pfn);
	blocks->orders = blocks->era = 0;
}
