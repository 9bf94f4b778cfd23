/* Some bytes of the heap as they once were, which are read again to see whether they still are. */
#pragma once

#include "base/vec.h"
#include "language/v8/heap.h"

enum v8_testimony {
	V8_UNCHANGED,
	V8_CHANGED,
	V8_UNREADABLE, /* its page is given back, or the process has ended */
};

enum { V8_WITNESS_RANGES = 3 };

/* All zeroes has seen nothing yet. */
struct v8_witness {
	struct iovec ranges[V8_WITNESS_RANGES];
	uint64_t digest;
	uint8_t range_count;
	enum v8_testimony testimony;
	uint64_t asked_at;
	uint64_t seen_at; /* when it was last found unchanged */
};

typedef VEC(struct v8_witness *) v8_witness_list;

/* `bytes` are those of `object` from `offset` on: V8_HEAD_BYTES at most. */
void v8_witness_add(struct v8_witness *witness, v8_tagged object, size_t offset,
		    struct bytes bytes);

/* Adds it to the list if it was last asked before `time`. */
void v8_witness_summon(struct v8_witness *witness, uint64_t time, uint64_t now,
		       v8_witness_list *list);

/* Asks them all, mostly in one system call, and empties the list. */
void v8_witnesses_ask(struct target_memory *memory, v8_witness_list *list);
