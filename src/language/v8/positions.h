/* Which line, and of which inlined function, each offset in some code or bytecode is for. */
#pragma once

#include "language/v8/functions.h"

/* `inlining` is 0 in the code's own function, and else one more than an index. */
struct v8_place {
	uint32_t line; /* 0 when unknown */
	uint32_t inlining;
};

struct v8_inlining {
	const struct v8_function *function; /* NULL if it could not be read */
	struct v8_place call;               /* its `inlining` is less than this one's */
};

struct v8_position {
	int32_t offset; /* from here on */
	struct v8_place place;
};

/* It lasts until its library is cleared. */
struct v8_positions {
	const struct v8_function *function;
	const struct v8_inlining *inlinings;
	const struct v8_position *items;
	uint32_t inlining_count, count;
	uint32_t prologue_size; /* of baseline code */
};

/* Each of these leaves out what cannot be read. The caller has set `function`. */
void v8_positions_of_bytecode(struct v8_library *library, const struct v8_object *bytecode,
			      struct v8_positions *positions);
void v8_positions_of_baseline(struct v8_library *library, const struct v8_object *code,
			      const struct v8_object *bytecode, struct v8_positions *positions);
void v8_positions_of_optimized(struct v8_library *library, const struct v8_object *code,
			       const struct buf *deoptimization_data,
			       struct v8_positions *positions);

/* Before the first position lies the function's entry. */
struct v8_place v8_positions_find(const struct v8_positions *positions, int64_t offset);
