#include "analysis/frame_table.h"

static void add_place(struct frame_table *table, uint32_t place)
{
	struct frames frames = places_frames(table->places, place);
	uint32_t *end = vec_slot(&table->end_by_place, place);

	if (!*end) {
		for (uint32_t depth = 0; depth < frames.count; depth++)
			vec_push(&table->frames,
				 (struct table_frame){frames.items[frames.count - 1 - depth], place,
						      depth});
		*end = (uint32_t)table->frames.count;
	}
	for (uint32_t frame = *end - frames.count; frame < *end; frame++)
		vec_push(&table->path, frame);
}

void frame_table_walk(struct frame_table *table, uint32_t stack_id)
{
	struct stack stack = places_stack(table->places, stack_id);

	table->path.count = 0;
	if (stack_end_is_cut(stack.end))
		add_place(table, places_add_label(table->places, "[cut]"));
	else if (!stack.count)
		add_place(table, places_add_label(table->places, "[unknown]"));
	for (uint32_t i = stack.count; i--;)
		add_place(table, stack.places[i]);
}

void frame_table_free(struct frame_table *table)
{
	vec_free(&table->frames);
	vec_free(&table->path);
	vec_free(&table->end_by_place);
}
