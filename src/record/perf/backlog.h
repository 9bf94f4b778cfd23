/*
 * The records that one thread has drained from the rings and another has yet to read. They are
 * copied once: the reader borrows the blocks that the writer has filled, and gives them back.
 */
#pragma once

#include <pthread.h>

#include "base/input.h"
#include "base/vec.h"

struct backlog {
	/* The writer's alone. */
	struct buf filling;                   /* it appends whole records */
	uint64_t filled_count, offered_count; /* of blocks: so far, and at the last offer */

	pthread_mutex_t lock; /* held only to pass a block */
	pthread_cond_t changed;
	VEC(struct buf) queue; /* oldest first */
	VEC(struct buf) spares;
	_Atomic(size_t) queued_bytes;
	_Atomic(uint64_t) lent_count;
	bool ended;
};

void backlog_init(struct backlog *backlog);
void backlog_free(struct backlog *backlog);

/* Call it between records. It starts another block if the largest record would not fit. */
void backlog_make_room(struct backlog *backlog);

/* Wakes the reader for all that was written. One that is behind gets the rest with a later call. */
void backlog_offer(struct backlog *backlog);

void backlog_end(struct backlog *backlog);

static inline size_t backlog_size(const struct backlog *backlog)
{
	return backlog->queued_bytes + backlog->filling.size;
}

struct block_lender backlog_lender(struct backlog *backlog);
