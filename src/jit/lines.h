/*
 * The source lines of a generated function, in the form that recordings store: a count, for each
 * line its offset in the code, its number and the offset of its file's name, and then the names.
 * The numbers are little-endian u32.
 */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

struct jit_line {
	uint32_t offset, number; /* it holds up to the next line's offset */
	const char *file;
	size_t order; /* in which it was given */
};

typedef VEC(struct jit_line) jit_line_list;

/* Sorts the lines, and appends their table. Of two at one offset, the later holds. */
void jit_lines_put(struct buf *table, jit_line_list *lines);

/* False if the table has no line there. The name points into the table. */
bool jit_lines_find(struct bytes table, uint64_t offset, struct jit_line *line);
