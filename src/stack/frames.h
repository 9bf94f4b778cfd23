/*
 * A stack as frames. A location is one frame for its function and one for each that is inlined
 * there, and a cut stack has one more at its root. A frame's type is the kind of its function.
 *
 *	for (struct frame_walk at = walk_frames(locations, stack, FROM_ROOT); frame_next(&at);)
 *		puts(frame_function(&at)->name);
 */
#pragma once

#include "stack/locations.h"

enum walk_flag {
	FROM_LEAF = 0,
	FROM_ROOT = 1 << 0,
	WITHOUT_CUT = 1 << 1,
	NAMING_EMPTY = 1 << 2, /* a stack without any frame gets the label "[unknown]" */
};

struct frame_walk {
	struct frame frame;
	uint32_t location;
	uint32_t inline_depth; /* 0 for the real function */

	struct locations *locations;
	struct stack stack;
	uint32_t label; /* the location beyond the root, or NO_ID */
	bool from_root;
	struct frames frames;
	uint32_t frames_left, locations_left;
};

static inline struct stack stack_of_one(const uint32_t *location)
{
	return (struct stack){.locations = location, .count = 1};
}

/* `limit` counts locations, as --max-stack does; 0 is none. */
static inline struct stack stack_limited(struct stack stack, uint64_t limit)
{
	return limit && stack.count > limit
		       ? (struct stack){stack.locations, (uint32_t)limit, STACK_END_DEPTH_LIMIT}
		       : stack;
}

static inline uint32_t cut_location(struct locations *locations)
{
	return locations_add(locations, &(struct location){.flags = LOCATION_CUT});
}

/* `flags` is a set of enum walk_flag. */
static inline struct frame_walk walk_frames(struct locations *locations, struct stack stack,
					    unsigned flags)
{
	uint32_t label = NO_ID;

	if (stack_end_is_cut(stack.end) && !(flags & WITHOUT_CUT))
		label = cut_location(locations);
	else if (!stack.count && flags & NAMING_EMPTY)
		label = locations_add_label(locations, "[unknown]");
	return (struct frame_walk){.locations = locations,
				   .stack = stack,
				   .label = label,
				   .from_root = flags & FROM_ROOT,
				   .locations_left = stack.count + (label != NO_ID)};
}

static inline bool frame_next(struct frame_walk *walk)
{
	if (!walk->frames_left) {
		if (!walk->locations_left)
			return false;
		uint32_t index = walk->from_root ? walk->locations_left - 1
						 : walk->stack.count + (walk->label != NO_ID) -
							   walk->locations_left;

		walk->locations_left--;
		walk->location =
			index < walk->stack.count ? walk->stack.locations[index] : walk->label;
		walk->frames = locations_frames(walk->locations, walk->location);
		walk->frames_left = walk->frames.count;
	}
	walk->frames_left--;
	walk->inline_depth =
		walk->from_root ? walk->frames.count - 1 - walk->frames_left : walk->frames_left;
	walk->frame = walk->frames.items[walk->frames.count - 1 - walk->inline_depth];
	return true;
}

static inline const struct function *frame_function(const struct frame_walk *walk)
{
	return locations_function(walk->locations, walk->frame.function);
}

static inline bool frame_is_inlined(const struct frame_walk *walk)
{
	const struct function *function = frame_function(walk);

	return function->language
		       ? locations_get(walk->locations, walk->location)->flags & LOCATION_INLINED
		       : function->inlined;
}

/* As in perf: a sample's time goes to the real function, and to the innermost line. */
static inline struct frame own_frame(struct locations *locations, uint32_t location)
{
	struct frames frames = locations_frames(locations, location);

	return (struct frame){frames.items[frames.count - 1].function, frames.items->line,
			      frames.items->file};
}

static inline const struct function *own_function(struct locations *locations, uint32_t location)
{
	return locations_function(locations, locations_real_function(locations, location));
}
