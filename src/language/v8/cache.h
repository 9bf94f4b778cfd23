/*
 * The units that have been read. A sample has an address as it was, the heap is read as it is some
 * milliseconds later, and the collector may have given the address to another function. So a unit
 * is given only if:
 *   - its own bytes were unchanged at some time after the sample;
 *   - the frame's JSFunction does not lead to another. A dead object may look alive for long, but
 *     what the sample points at is never older than the sample;
 *   - it was read before the sample, if another had its address a moment ago;
 *   - the JSFunction does lead to it, if it is optimized code that was read after the sample.
 * Once a function is seen to give way to its like, the process is *restless* for a while. Any unit
 * must then have been read before the sample, and the JSFunction must lead to it. What eval made
 * is always held to that.
 */
#pragma once

#include "arch/chain.h"
#include "language/provider.h"
#include "language/v8/unit.h"
#include "machine/range_map.h"

/* All zeroes but for the start of the library's heap is empty. */
struct v8_cache {
	struct v8_library library;
	struct v8_code_search search;
	struct map by_bytecode;
	range_map by_pc;
	v8_witness_list summoned;
	uint64_t restless_until;
	struct language_sample *sample; /* the one in hand */
	uint64_t time, now;             /* its own, and when its turn came */
};

void v8_cache_free(struct v8_cache *cache);

/* For each sample. A unit lasts until the next call. */
void v8_cache_begin(struct v8_cache *cache, struct language_sample *sample);

/* These say what will be asked for, so that all of it is verified in one system call. */
void v8_cache_expect_code(struct v8_cache *cache, uint64_t pc, v8_tagged closure);
void v8_cache_expect_bytecode(struct v8_cache *cache, v8_tagged bytecode, v8_tagged closure);

/* NULL if there was none, or it is not sure. */
const struct v8_unit *v8_cache_code(struct v8_cache *cache, struct chain_frame frame,
				    struct v8_clues clues);
const struct v8_unit *v8_cache_bytecode(struct v8_cache *cache, v8_tagged bytecode,
					struct v8_clues clues);

/* Whether `pc` is in code that has been read, and a frame with these slots is one of that code. */
bool v8_cache_code_has_frame(struct v8_cache *cache, uint64_t pc, v8_tagged closure,
			     v8_tagged bytecode);

/* Whether optimized code is not that of this JSFunction. One that is gone says nothing. */
bool v8_cache_is_belied(struct v8_cache *cache, const struct v8_unit *unit, v8_tagged closure);
