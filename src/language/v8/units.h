/*
 * A unit is what a frame runs: a Code object, or a BytecodeArray. A sample has its address as it
 * was, and the heap is read as it is some milliseconds later. A unit is given only if those two are
 * sure to mean the same.
 */
#pragma once

#include "language/v8/code_search.h"
#include "language/v8/positions.h"
#include "language/v8/witness.h"
#include "machine/range_map.h"

enum v8_unit_kind {
	V8_UNIT_BYTECODE,
	V8_UNIT_BASELINE,
	V8_UNIT_OPTIMIZED,
	V8_UNIT_REGEXP,
	V8_UNIT_STUB, /* a copy of the interpreter's entry, or a way into WebAssembly */
};

struct v8_unit {
	enum v8_unit_kind kind;
	uint64_t start;                /* offsets count from here */
	uint32_t size;                 /* of its instructions or bytecodes */
	v8_tagged shared;              /* of optimized code, when it was read */
	v8_tagged bytecode;            /* of the first two kinds */
	struct v8_positions positions; /* without a function for the last two */

	struct v8_witness witness;
	uint64_t read_at;
	bool is_successor; /* another was there a moment before, so it holds only from `read_at` */
	v8_tagged closure; /* the latest that ran it */
};

/* What a frame says of its function. Any may be 0. */
struct v8_clues {
	v8_tagged closure; /* the JSFunction. A young one moves soon, and its place is used again */
	v8_tagged vector;  /* the FeedbackVector, which is old, and comes after some calls */
	v8_tagged
		callee; /* a register that holds the JSFunction in a prologue, and later anything */
};

/* All zeroes but for the start of the library's heap is empty. */
struct v8_units {
	struct v8_library library;
	struct v8_code_search search;
	struct map by_bytecode;
	range_map by_pc;
	v8_witness_list summoned;
	uint64_t time, now; /* of the sample in hand */
};

void v8_units_free(struct v8_units *units);

/*
 * For each sample: begin, say what will be asked for, verify that in one go, and then ask. A unit
 * lasts until the next beginning.
 */
void v8_units_begin(struct v8_units *units, uint64_t time, uint64_t now);
void v8_units_expect_code(struct v8_units *units, uint64_t pc);
void v8_units_expect_bytecode(struct v8_units *units, v8_tagged bytecode);
void v8_units_verify(struct v8_units *units);

/* NULL if there was none, or it is not sure. */
const struct v8_unit *v8_unit_of_code(struct v8_units *units, uint64_t pc, struct v8_clues clues);
const struct v8_unit *v8_unit_of_bytecode(struct v8_units *units, v8_tagged bytecode,
					  struct v8_clues clues);

/* Whether `pc` is in code that has been read, and a frame with these slots is one of that code. */
bool v8_code_has_frame(struct v8_units *units, uint64_t pc, v8_tagged closure, v8_tagged bytecode);
