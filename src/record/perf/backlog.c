#include "record/perf/backlog.h"

#include "base/alloc.h"
#include "record/host/thread.h"

#define LONGEST_WAIT_NS (150 * NS_PER_MS) /* of the reader; offers come more often */

enum { BLOCK_SIZE = 1 << 20 };

/* Faults cost more than copies, so a block that is likely to fill up gets its pages at once. */
static struct buf new_block(bool will_fill)
{
	return (struct buf){will_fill ? xcalloc_table(1, BLOCK_SIZE) : xmalloc(BLOCK_SIZE),
			    .capacity = BLOCK_SIZE};
}

void backlog_init(struct backlog *backlog)
{
	*backlog = (struct backlog){.filling = new_block(false)};
	pthread_mutex_init(&backlog->lock, NULL);
	pthread_cond_init(&backlog->changed, NULL);
}

void backlog_free(struct backlog *backlog)
{
	buf_free(&backlog->filling);
	vec_each(block, &backlog->queue)
		buf_free(block);
	vec_each(block, &backlog->spares)
		buf_free(block);
	vec_free(&backlog->queue);
	vec_free(&backlog->spares);
}

/* Returns the spare that was used last, and so may be in the CPU's cache; or an empty buffer. */
static struct buf exchange(struct backlog *backlog, struct buf filled)
{
	HOLD(&backlog->lock);
	vec_push(&backlog->queue, filled);
	backlog->queued_bytes += filled.size;
	return backlog->spares.count ? backlog->spares.items[--backlog->spares.count]
				     : (struct buf){0};
}

static void next_block(struct backlog *backlog, bool is_full)
{
	struct buf spare = exchange(backlog, backlog->filling);

	backlog->filled_count++;
	backlog->filling = spare.data ? spare : new_block(is_full);
}

void backlog_make_room(struct backlog *backlog)
{
	if (UNLIKELY(backlog->filling.size >= BLOCK_SIZE - UINT16_MAX))
		next_block(backlog, true);
}

void backlog_offer(struct backlog *backlog)
{
	/* Before a reader that has stalled, blocks that are all but empty must not pile up. */
	if (backlog->filling.size && backlog->lent_count >= backlog->offered_count) {
		next_block(backlog, false);
		backlog->offered_count = backlog->filled_count;
	}
	pthread_cond_signal(&backlog->changed);
}

void backlog_end(struct backlog *backlog)
{
	HOLD(&backlog->lock);
	vec_push(&backlog->queue, backlog->filling);
	backlog->queued_bytes += backlog->filling.size;
	backlog->filling = (struct buf){0};
	backlog->ended = true;
	pthread_cond_signal(&backlog->changed);
}

static bool lend(void *context, struct buf *block)
{
	struct backlog *backlog = context;
	HOLD(&backlog->lock);

	if (!backlog->queue.count && !backlog->ended)
		condition_wait_ns(&backlog->changed, &backlog->lock, LONGEST_WAIT_NS);
	*block = (struct buf){0};
	if (!backlog->queue.count)
		return backlog->ended;
	*block = backlog->queue.items[0];
	memmove(backlog->queue.items, backlog->queue.items + 1,
		--backlog->queue.count * sizeof(*block));
	backlog->queued_bytes -= block->size;
	backlog->lent_count++;
	return true;
}

static void take_back(void *context, struct buf block)
{
	struct backlog *backlog = context;

	if (block.capacity != BLOCK_SIZE) {
		buf_free(&block);
		return;
	}
	block.size = 0;
	HOLD(&backlog->lock);
	vec_push(&backlog->spares, block);
}

struct block_lender backlog_lender(struct backlog *backlog)
{
	return (struct block_lender){lend, take_back, backlog};
}
