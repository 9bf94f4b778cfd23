/* The interned stacks of Perfetto's sequences of packets. All zeroes but the table is empty. */
#pragma once

#include "analysis/frame_table.h"
#include "base/buf.h"
#include "base/id_set.h"
#include "base/map.h"

/* Which sequences have been told of each id. Most ids are of one alone. */
struct told {
	VEC(uint32_t) first; /* by id */
	struct map others;   /* by sequence and id */
	struct intern keys;  /* where the ids are made here */
};

enum { TOLD_STACKS, TOLD_FRAMES, TOLD_NAMES, TOLD_FILES, TOLD_IMAGES, TOLD_COUNT };

/* An id means the same in every sequence, but each must be told. */
struct perfetto_stacks {
	struct frame_table table;
	struct id_set used; /* the session's ids of stacks differ from run to run */
	uint32_t sequence;  /* of the open packet; never 0 */
	struct told told[TOLD_COUNT];
};

/* Appends to an open packet what the sequence lacks of the stack, and returns the stack's id. */
uint64_t perfetto_stacks_intern(struct perfetto_stacks *stacks, uint32_t stack, struct buf *out);

void perfetto_stacks_free(struct perfetto_stacks *stacks);
