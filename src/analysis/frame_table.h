/*
 * Stacks as flat lists of frames, for formats that know nothing of places: an inlined function is
 * a frame, a cut stack starts with "[cut]", and an empty one is "[unknown]". Frames get dense ids
 * in order of first use. All zeroes but `places` is empty.
 */
#pragma once

#include "pipeline/places.h"

struct table_frame {
	struct frame frame;
	uint32_t place;
	uint32_t inline_depth; /* 0 for the real function */
};

struct frame_table {
	struct places *places;
	VEC(struct table_frame) frames;
	VEC(uint32_t) path; /* the latest stack's frames, outermost first */
	VEC(uint32_t) end_by_place;
};

/* Sets `path`. */
void frame_table_walk(struct frame_table *table, uint32_t stack);

static inline const struct function *frame_table_function(const struct frame_table *table,
							  uint32_t frame)
{
	return places_function(table->places, table->frames.items[frame].frame.function);
}

void frame_table_free(struct frame_table *table);
