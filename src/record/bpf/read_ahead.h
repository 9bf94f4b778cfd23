/*
 * A sample that meets code without a table loses nothing, unless its stack is deeper than a copy.
 * Only then is it worth compiling more than was asked for: first what that stack seems to run
 * through, and then the rest of the mapping.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "record/bpf/kernel/shared.h"

/* Set the first, and zero the rest. */
struct read_ahead {
	uint32_t copy_bytes;

	VEC(struct chunk_request) wishes; /* the last is the most urgent */
	struct map whole_segments;        /* those that have been wished for */
	VEC(uint64_t) stack;
};

/* For a CHUNK_OF_RANGES that a program has asked for. */
void read_ahead_note(struct read_ahead *ahead, const struct chunk_request *request);

void read_ahead_free(struct read_ahead *ahead);
