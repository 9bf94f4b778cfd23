/* The unread bytes of one run of records: part of a mapped file, or what a stream has given. */
#pragma once

#include "base/cursor.h"
#include "base/input.h"
#include "base/vec.h"

struct feed {
	const uint8_t *at, *end;
	uint64_t end_offset; /* of `end`, in the file or stream */
	bool ended;          /* nothing will come after `end` */
	struct buf block;    /* a stream's current memory, which never moves */

	bool in_damage; /* looking for the next good record */
	uint64_t damage_offset;
};

struct held_block {
	struct buf block;
	uint64_t latest; /* no record in it is later */
};

/* Blocks that feeds have left, kept until the records in them are decoded. All zeroes is empty. */
struct block_store {
	VEC(struct held_block) held; /* their times rise */
	size_t held_size;
	struct buf spare;
	struct block_lender lender; /* if set, it gets the blocks that are done with */
};

/* The offsets must lie within the file. */
static inline struct feed feed_within(struct bytes file, uint64_t start, uint64_t end)
{
	struct cursor records = cursor_within(file, start, end - start, false);

	return (struct feed){
		.at = records.at, .end = records.end, .end_offset = end, .ended = true};
}

static inline size_t feed_left(const struct feed *feed)
{
	return (size_t)(feed->end - feed->at);
}

static inline uint64_t feed_offset(const struct feed *feed)
{
	return feed->end_offset - feed_left(feed);
}

/*
 * Returns how many bytes may be appended to the feed's block. The unread bytes may move to a new
 * block for that; the old one is then held until `latest` has been decoded.
 */
size_t feed_make_room(struct feed *feed, struct block_store *store, uint64_t latest);

/* Goes on in the next block of the store's lender, likewise. False if there is none yet. */
bool feed_borrow(struct feed *feed, struct block_store *store, uint64_t latest);

/* Takes in what was appended to the block. */
void feed_extend(struct feed *feed);

/* Frees the blocks that have nothing later than `decoded`. */
void block_store_release(struct block_store *store, uint64_t decoded);

void block_store_free(struct block_store *store);
