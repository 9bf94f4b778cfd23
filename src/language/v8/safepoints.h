/* The calls in optimized code after which it may be deoptimized. */
#pragma once

#include "base/vec.h"
#include "language/v8/code_search.h"

struct v8_safepoint {
	uint32_t return_offset;
	uint32_t trampoline; /* where the call returns to instead, once the code is found wrong */
	uint32_t entry;      /* in the deoptimization data */
};

typedef VEC(struct v8_safepoint) v8_safepoint_list;

/* Appends them in the order of their calls. */
bool v8_safepoints_read(struct v8_heap *heap, const struct v8_code *code, v8_safepoint_list *list);
