/*
 * A translation lists the interpreted frames that optimized code would be deoptimized to at one
 * point. In Node 22, and in 24 until late, nothing else tells where in the source Maglev's code is.
 */
#pragma once

#include "base/vec.h"
#include "language/v8/heap.h"

enum { V8_MOST_TRANSLATED_FRAMES = 64 };

struct v8_translated_frame {
	uint32_t literal; /* the index of its SharedFunctionInfo */
	int32_t bytecode_offset;
};

/* Of the one at `start` among all of the code's: outermost first. Returns how many; 0 if damaged.
 */
size_t v8_translation_frames(const struct v8_translation_format *format, struct bytes all,
			     uint32_t start,
			     struct v8_translated_frame frames[V8_MOST_TRANSLATED_FRAMES]);
