/* A piece of generated code, as its JIT announced it. */
#pragma once

#include "base/common.h"

struct jit_function {
	uint64_t start, size;
	struct bytes name;
	struct bytes lines;       /* see jit/lines.h; may be empty */
	struct bytes eh_frame;    /* may be empty */
	uint64_t eh_frame_offset; /* where its addresses suppose it to lie, from `start` */

	/*
	 * It is at its address from `since` on, in place of all that is older. It is first needed
	 * at `used_from`, and if that is earlier, names until then only what has no name.
	 */
	uint64_t since, used_from;
	bool is_timed; /* `since` is the JIT's own word, and not only when its file grew */
};

/* The function borrows what it points to, for the length of the call. */
typedef void jit_function_fn(void *context, const struct jit_function *function);
