#include "run/compaction.h"

#include "run/formats.h"
#include "run/session_state.h"

/* Typical costs, with what the unwinder and the symbolizer keep for each. */
enum {
	STACK_BYTES = 200,
	LOCATION_BYTES = 200,
	NAME_BYTES = 64,
	IMAGE_BYTES = 32 << 10,
};

struct compaction {
	struct session *session;
	struct machine_move move;
	struct locations *old_locations;
	struct intern old_names;
	struct image_store *old_images;
	VEC(uint32_t) stack;
};

size_t compaction_size(const struct session *session)
{
	return (size_t)locations_stack_count(session->locations) * STACK_BYTES +
	       (size_t)locations_count(session->locations) * LOCATION_BYTES +
	       machine_told_bytes(session->streams.items[0]->machine) +
	       (size_t)intern_count(&session->names) * NAME_BYTES +
	       (size_t)image_store_count(session->streams.items[0]->images) * IMAGE_BYTES;
}

struct compaction *compaction_begin(struct session *session)
{
	struct stream *stream = session->streams.items[0];
	struct compaction *compaction = NEW(struct compaction);

	*compaction = (struct compaction){.session = session,
					  .old_locations = session->locations,
					  .old_names = session->names,
					  .old_images = stream->images};
	assert(session->is_stepwise && session->streams.count == 1);
	session_free_workers(session);
	session->locations = locations_new(session->options.symbol_detail, session->redactor);
	session->names = (struct intern){0};
	stack_weights_free(&session->totals.weights);
	formats_free(stream->formats);
	stream->images = image_store_new_like(stream->images);
	stream->formats = formats_new(stream, &session->options, NULL);
	machine_move_begin(&compaction->move, stream->machine, stream->images,
			   &compaction->old_names);
	return compaction;
}

uint32_t compaction_carry_stack(struct compaction *compaction, uint32_t id)
{
	struct stack stack = locations_stack(compaction->old_locations, id);

	compaction->stack.count = 0;
	for (uint32_t i = 0; i < stack.count; i++) {
		struct location location =
			*locations_get(compaction->old_locations, stack.locations[i]);

		location.code = machine_move_code(&compaction->move, location.code);
		vec_push(&compaction->stack,
			 locations_add(compaction->session->locations, &location));
	}
	stack.locations = compaction->stack.items;
	return locations_add_stack(compaction->session->locations, stack);
}

uint32_t compaction_carry_name(struct compaction *compaction, uint32_t name)
{
	return intern_add_string(&compaction->session->names,
				 intern_string(&compaction->old_names, name));
}

void compaction_end(struct compaction *compaction)
{
	locations_free(compaction->old_locations);
	machine_move_end(&compaction->move);
	image_store_free(compaction->old_images);
	intern_free(&compaction->old_names);
	vec_free(&compaction->stack);
	free(compaction);
}
