/* Which line, and of which inlined function, each offset in some code or bytecode is for. */
#pragma once

#include "base/vec.h"
#include "language/v8/code_search.h"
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
	uint32_t first_exit;    /* of optimized code, which ends in its ways to the deoptimizer */
	bool hides_inlinings;   /* it has some, but places only at its calls */
};

/* Each of these leaves out what cannot be read. The caller has set `function`. */
void v8_positions_of_bytecode(struct v8_library *library, const struct v8_object *bytecode,
			      struct v8_positions *positions);
void v8_positions_of_baseline(struct v8_library *library, const struct v8_object *code,
			      const struct v8_object *bytecode, struct v8_positions *positions);

/* In optimized.c. False if its tables cannot be read, as then it may hide inlined functions. */
bool v8_positions_of_optimized(struct v8_library *library, const struct v8_code *code,
			       const struct buf *deoptimization_data,
			       struct v8_positions *positions);

/* Before the first position lies the function's entry. */
struct v8_place v8_positions_find(const struct v8_positions *positions, int64_t offset);

/* For those that make them. The inlinings that a SourcePosition refers to are set already. */

typedef VEC(struct v8_position) v8_position_list;

static inline v8_tagged v8_code_positions(const struct v8_layout *layout,
					  const struct v8_object *code)
{
	return v8_field(code, layout->version.code_data + sizeof(v8_tagged));
}

struct v8_place v8_place_of(const struct v8_positions *positions, uint64_t position);
void v8_positions_decode(const struct v8_layout *layout, struct bytes table,
			 const struct v8_positions *positions, v8_position_list *list);
void v8_positions_keep(struct v8_library *library, const v8_position_list *list,
		       struct v8_positions *positions);
