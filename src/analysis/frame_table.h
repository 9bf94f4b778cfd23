/*
 * Stacks as flat lists of frames, for formats that know nothing of locations: an inlined function
 * is a frame, a cut stack starts with "[cut]", and an empty one is "[unknown]". Frames get dense
 * ids in order of first use. All zeroes but `locations` is empty.
 */
#pragma once

#include "stack/locations.h"

struct table_frame {
	struct frame frame;
	uint32_t location;
	uint32_t inline_depth; /* 0 for the real function */
};

struct frame_table {
	struct locations *locations;
	VEC(struct table_frame) frames;
	VEC(uint32_t) path; /* the latest stack's frames, outermost first */
	VEC(uint32_t) end_by_location;
};

/* Sets `path`. */
void frame_table_walk(struct frame_table *table, uint32_t stack);

static inline const struct function *frame_table_function(const struct frame_table *table,
							  uint32_t frame)
{
	return locations_function(table->locations, table->frames.items[frame].frame.function);
}

void frame_table_free(struct frame_table *table);
