#include "analysis/frame_table.h"

void frame_table_walk(struct frame_table *table, uint32_t stack)
{
	table->path.count = 0;
	struct frame_walk at =
		walk_frames(table->locations, locations_stack(table->locations, stack),
			    FROM_ROOT | NAMING_EMPTY);

	while (frame_next(&at)) {
		uint32_t *first = vec_slot(&table->first_by_location, at.location);

		if (!*first)
			*first = (uint32_t)table->frames.count + 1;
		uint32_t frame = *first - 1 + at.inline_depth;

		if (frame == table->frames.count)
			vec_push(&table->frames,
				 (struct table_frame){at.frame, at.location, at.inline_depth});
		vec_push(&table->path, frame);
	}
}

void frame_table_free(struct frame_table *table)
{
	vec_free(&table->frames);
	vec_free(&table->path);
	vec_free(&table->first_by_location);
}
