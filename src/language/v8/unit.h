/* A unit is what a frame runs: a Code object, or a BytecodeArray. This reads one as it is now. */
#pragma once

#include "language/v8/positions.h"
#include "language/v8/witness.h"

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
	v8_tagged bytecode;            /* of the first two kinds */
	v8_tagged shared;              /* of the first three */
	struct v8_positions positions; /* likewise */
	struct v8_witness witness;     /* its first bytes, and which script its function is of */
};

/* What a frame says of its function. Any may be 0. */
struct v8_clues {
	v8_tagged closure; /* the JSFunction. A young one moves soon, and its place is used again */
	uint64_t slot; /* where that lay. If the frame is still there, the collector updates it */
	v8_tagged vector; /* the FeedbackVector, which is old, and comes after some calls */
	v8_tagged
		callee; /* a register that holds the JSFunction in a prologue, and later anything */
};

/* Nothing leads from bytecode to its SharedFunctionInfo, but one that leads to it is the one. */
bool v8_find_owner(struct v8_heap *heap, v8_tagged bytecode, struct v8_clues clues,
		   struct v8_object *shared);

/* `unit` starts as all zeroes. What it points at lasts until the library is cleared. */
bool v8_unit_read_bytecode(struct v8_library *library, v8_tagged bytecode, struct v8_clues clues,
			   struct v8_unit *unit);
bool v8_unit_read_code(struct v8_library *library, const struct v8_code *code,
		       struct v8_clues clues, struct v8_unit *unit);
