/* The interned stacks of one sequence of Perfetto packets. All zeroes but the table is empty. */
#pragma once

#include "analysis/frame_table.h"
#include "base/buf.h"

struct perfetto_stacks {
	struct frame_table table;
	VEC(bool) known_stacks;
	struct intern names, files, images;
};

/* Appends to an open packet what the sequence lacks of the stack, and returns the stack's id. */
uint64_t perfetto_stacks_intern(struct perfetto_stacks *stacks, uint32_t stack, struct buf *out);

void perfetto_stacks_free(struct perfetto_stacks *stacks);
