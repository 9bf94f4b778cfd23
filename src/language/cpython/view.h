/*
 * A process's memory for the length of one walk. Following pointers would cost a system call for
 * each, but a thread's next walk goes much the way of its last. So a view starts by reading, in one
 * call, the blocks that recent walks used.
 */
#pragma once

#include "base/buf.h"
#include "base/vec.h"
#include "language/memory.h"

struct view_block {
	uint64_t address;
	uint32_t age; /* in walks since it was used */
	bool is_read;
};

/* What one thread's walks use. All zeroes is empty. */
typedef VEC(struct view_block) view_blocks;

/* All zeroes but for `memory` is ready for view_open(). */
struct view {
	struct target_memory *memory;
	view_blocks *blocks;
	size_t sorted_count;
	struct buf contents; /* of each block */
	VEC(struct iovec) ranges;
};

/* Forgets what was read before. `blocks` is borrowed until the next call, and kept up to date. */
void view_open(struct view *view, view_blocks *blocks);
void view_free(struct view *view);

bool view_read(struct view *view, uint64_t address, void *to, size_t size);

/* 0 if it cannot be read. */
static inline uint64_t view_word(struct view *view, uint64_t address)
{
	uint64_t word;

	return view_read(view, address, &word, sizeof(word)) ? word : 0;
}

static inline uint32_t view_u32(struct view *view, uint64_t address)
{
	uint32_t value;

	return view_read(view, address, &value, sizeof(value)) ? value : 0;
}

static inline uint8_t view_u8(struct view *view, uint64_t address)
{
	uint8_t value;

	return view_read(view, address, &value, sizeof(value)) ? value : 0;
}
