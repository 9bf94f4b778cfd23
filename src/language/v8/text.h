/* V8's strings, which are Latin-1 or UTF-16, and may be made of others. */
#pragma once

#include "base/vec.h"
#include "language/v8/heap.h"

/* Appends the start of it, as UTF-8. False if it is no string, or cannot be read. */
bool v8_read_name(struct v8_heap *heap, v8_tagged string, struct buf *name);

typedef VEC(uint32_t) v8_line_ends;

/* Appends the place of each line's terminator. V8 has its own list only after a need for it. */
bool v8_find_line_ends(struct v8_heap *heap, v8_tagged source, v8_line_ends *ends);
