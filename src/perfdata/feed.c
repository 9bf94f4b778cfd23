#include "perfdata/feed.h"

enum { BLOCK_SIZE = 512 << 10, LEAST_ROOM = 32 << 10 };

static struct buf take_block(struct block_store *store, size_t capacity)
{
	struct buf block = store->spare;

	if (block.capacity < capacity)
		return (struct buf){.data = xmalloc(capacity), .capacity = capacity};
	store->spare = (struct buf){0};
	block.size = 0;
	return block;
}

size_t feed_make_room(struct feed *feed, struct block_store *store, uint64_t latest)
{
	if (feed->block.capacity - feed->block.size <= LEAST_ROOM) {
		size_t unread = feed_left(feed);

		/* Doubling lets a long payload take memory only as its bytes really arrive. */
		struct buf block = take_block(store, MAX(BLOCK_SIZE, 2 * unread));

		buf_put(&block, feed->at, unread);
		if (feed->block.data)
			vec_push(&store->held, ((struct held_block){feed->block, latest}));
		store->held_size += feed->block.capacity;
		feed->block = block;
		feed->at = (const uint8_t *)block.data;
		feed->end = feed->at + unread;
	}
	/* A buffer grows, and so moves, unless one byte stays free. */
	return feed->block.capacity - feed->block.size - 1;
}

void feed_extend(struct feed *feed)
{
	const uint8_t *end = (const uint8_t *)feed->block.data + feed->block.size;

	feed->end_offset += (uint64_t)(end - feed->end);
	feed->end = end;
}

void block_store_release(struct block_store *store, uint64_t decoded)
{
	size_t count = 0;

	for (; count < store->held.count && store->held.items[count].latest <= decoded; count++) {
		buf_free(&store->spare);
		store->spare = store->held.items[count].block;
		store->held_size -= store->spare.capacity;
	}
	if (count) {
		store->held.count -= count;
		memmove(store->held.items, store->held.items + count,
			store->held.count * sizeof(*store->held.items));
	}
}

void block_store_free(struct block_store *store)
{
	block_store_release(store, UINT64_MAX);
	buf_free(&store->spare);
	vec_free(&store->held);
}
