#include "analysis/frame_table.h"

static void add_location(struct frame_table *table, uint32_t location)
{
	struct frames frames = locations_frames(table->locations, location);
	uint32_t *end = vec_slot(&table->end_by_location, location);

	if (!*end) {
		for (uint32_t depth = 0; depth < frames.count; depth++)
			vec_push(&table->frames,
				 (struct table_frame){frames.items[frames.count - 1 - depth],
						      location, depth});
		*end = (uint32_t)table->frames.count;
	}
	for (uint32_t frame = *end - frames.count; frame < *end; frame++)
		vec_push(&table->path, frame);
}

void frame_table_walk(struct frame_table *table, uint32_t stack_id)
{
	struct stack stack = locations_stack(table->locations, stack_id);

	table->path.count = 0;
	if (stack_end_is_cut(stack.end))
		add_location(table, locations_add_label(table->locations, "[cut]"));
	else if (!stack.count)
		add_location(table, locations_add_label(table->locations, "[unknown]"));
	for (uint32_t i = stack.count; i--;)
		add_location(table, stack.locations[i]);
}

void frame_table_free(struct frame_table *table)
{
	vec_free(&table->frames);
	vec_free(&table->path);
	vec_free(&table->end_by_location);
}
