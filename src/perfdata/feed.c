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

/* `block` starts with the unread bytes. */
static void move_to(struct feed *feed, struct buf block, struct block_store *store, uint64_t latest)
{
	size_t unread = feed_left(feed);

	if (feed->block.data)
		vec_push(&store->held, ((struct held_block){feed->block, latest}));
	store->held_size += feed->block.capacity;
	feed->block = block;
	feed->at = (const uint8_t *)block.data;
	feed->end = feed->at + unread;
}

size_t feed_make_room(struct feed *feed, struct block_store *store, uint64_t latest)
{
	if (feed->block.capacity - feed->block.size <= LEAST_ROOM) {
		size_t unread = feed_left(feed);

		/* Doubling lets a long payload take memory only as its bytes really arrive. */
		struct buf block = take_block(store, MAX(BLOCK_SIZE, 2 * unread));

		buf_put(&block, feed->at, unread);
		move_to(feed, block, store, latest);
	}
	/* A buffer grows, and so moves, unless one byte stays free. */
	return feed->block.capacity - feed->block.size - 1;
}

bool feed_borrow(struct feed *feed, struct block_store *store, uint64_t latest)
{
	size_t unread = feed_left(feed);
	struct buf block;

	if (!store->lender.lend(store->lender.context, &block))
		return false;
	feed->ended = !block.size;
	if (feed->ended) {
		buf_free(&block);
		return true;
	}
	/* Blocks hold whole records, so only the search after damage leaves bytes over. */
	if (UNLIKELY(unread)) {
		buf_extend(&block, unread);
		memmove(block.data + unread, block.data, block.size - unread);
		memcpy(block.data, feed->at, unread);
	}
	move_to(feed, block, store, latest);
	feed_extend(feed);
	return true;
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
		struct buf block = store->held.items[count].block;

		store->held_size -= block.capacity;
		if (store->lender.take_back) {
			store->lender.take_back(store->lender.context, block);
		} else {
			buf_free(&store->spare);
			store->spare = block;
		}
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
