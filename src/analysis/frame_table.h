/* Dense ids for frames, in order of first use. All zeroes but `locations` is empty. */
#pragma once

#include "stack/frames.h"

struct table_frame {
	struct frame frame;
	uint32_t location;
	uint32_t inline_depth; /* 0 for the real function */
};

struct frame_table {
	struct locations *locations;
	VEC(struct table_frame) frames;
	VEC(uint32_t) path;              /* the latest stack's frames, outermost first */
	VEC(uint32_t) first_by_location; /* plus one */
};

/* Sets `path`. */
void frame_table_walk(struct frame_table *table, uint32_t stack);

void frame_table_free(struct frame_table *table);
