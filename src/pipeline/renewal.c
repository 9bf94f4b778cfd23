#include "pipeline/renewal.h"

#include "pipeline/formats.h"
#include "pipeline/stacker.h"

/* Typical costs, with what the unwinder and the symbolizer keep for each. */
enum {
	STACK_BYTES = 200,
	PLACE_BYTES = 200,
	NAME_BYTES = 64,
	IMAGE_BYTES = 32 << 10,
};

struct renewal {
	struct session *session;
	struct machine_move move;
	struct places *old_places;
	struct intern old_names;
	struct image_store *old_images;
	VEC(uint32_t) stack;
};

size_t renewal_size(const struct session *session)
{
	return (size_t)places_stack_count(session->places) * STACK_BYTES +
	       (size_t)places_count(session->places) * PLACE_BYTES +
	       machine_announced_bytes(session->streams.items[0]->machine) +
	       (size_t)intern_count(&session->names) * NAME_BYTES +
	       (size_t)image_store_count(session->streams.items[0]->images) * IMAGE_BYTES;
}

static void renew_stream(struct stream *stream, struct session *session)
{
	formats_free(stream->formats);
	stacker_free(stream->stacker);
	stream->mapped = NULL;
	stream->images = image_store_new_like(stream->images);
	stream->stacker = stacker_new(stream->machine, stream->recording, session->places,
				      session->options.raw_callchains, session->options.is_live);
	stream->formats = formats_new(stream, &session->options);
}

struct renewal *renewal_begin(struct session *session)
{
	struct stream *stream = session->streams.items[0];
	struct renewal *renewal = NEW(struct renewal);

	*renewal = (struct renewal){.session = session,
				    .old_places = session->places,
				    .old_names = session->names,
				    .old_images = stream->images};
	session->places = places_new(session->options.symbol_detail);
	session->empty_stack = places_add_stack(session->places, (struct stack){0});
	session->names = (struct intern){0};
	session_forget_stacks(session);
	vec_free(&session->place_verdicts);
	renew_stream(stream, session);
	machine_move_begin(&renewal->move, stream->machine, stream->images, &renewal->old_names);
	return renewal;
}

uint32_t renewal_carry_stack(struct renewal *renewal, uint32_t id)
{
	struct stack stack = places_stack(renewal->old_places, id);

	renewal->stack.count = 0;
	for (uint32_t i = 0; i < stack.count; i++) {
		struct place place = *places_get(renewal->old_places, stack.places[i]);

		place.code = machine_move_code(&renewal->move, place.code);
		vec_push(&renewal->stack, places_add(renewal->session->places, &place));
	}
	stack.places = renewal->stack.items;
	return places_add_stack(renewal->session->places, stack);
}

uint32_t renewal_carry_name(struct renewal *renewal, uint32_t name)
{
	return intern_add_string(&renewal->session->names,
				 intern_string(&renewal->old_names, name));
}

void renewal_end(struct renewal *renewal)
{
	places_free(renewal->old_places);
	machine_move_end(&renewal->move);
	image_store_free(renewal->old_images);
	intern_free(&renewal->old_names);
	vec_free(&renewal->stack);
	free(renewal);
}
