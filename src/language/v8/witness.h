/*
 * What was read of an object holds for a sample only if the object was there at that time. The
 * collector gives its address to others, so some of its bytes, and the id of its script, bear
 * witness: they are read again when a sample is later than the last look.
 */
#pragma once

#include "base/vec.h"
#include "language/v8/functions.h"

enum v8_testimony {
	V8_UNCHANGED,
	V8_CHANGED,
	V8_UNREADABLE, /* its page is given back, or the process has ended */
};

struct v8_witness {
	struct iovec ranges[2];
	uint64_t digest;
	enum v8_testimony testimony;
	uint64_t seen_at; /* when it was last found unchanged */
	uint64_t asked_at;
};

typedef VEC(struct v8_witness *) v8_witness_list;

/* `bytes` are those at `address`. `script` may be NULL. */
struct v8_witness v8_witness_of(uint64_t address, struct bytes bytes,
				const struct v8_script *script, uint64_t now);

/* Adds it to the list if it was last asked before `time`. */
void v8_witness_summon(struct v8_witness *witness, uint64_t time, uint64_t now,
		       v8_witness_list *list);

/* Asks them all, mostly in one system call, and empties the list. */
void v8_witnesses_ask(struct target_memory *memory, v8_witness_list *list);
