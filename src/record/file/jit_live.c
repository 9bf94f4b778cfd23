#include "record/file/jit_live.h"

/* Returns the place with its name. The machine learns that, so later samples need no change. */
static uint32_t name_place(struct jit_follower *follower, struct places *places,
			   const struct resolved_event *resolved, uint32_t id, uint64_t ip)
{
	const struct event *sample = resolved->event;
	struct place place = *places_get(places, id);
	uint64_t address = ip - (place.flags & PLACE_RETURN);

	if (!place.code.image || !jit_may_fill(place.code.image->key.path))
		return id;
	const struct jit_name *name =
		jit_follower_find(follower, (uint32_t)sample->pid, address, sample->time);

	if (!name || (place.code.name && streq(place.code.name->name, name->text)))
		return id;
	machine_apply(resolved->stream->machine,
		      &(struct event){.type = EVENT_CODE_SYMBOL,
				      .pid = sample->pid,
				      .code_symbol = {.start = name->start,
						      .size = name->size,
						      .name = name->text}});
	place.code =
		machine_find_code(resolved->stream->machine, resolved->thread->process, address);
	return places_add(places, &place);
}

void jit_name_sample(struct jit_follower *follower, struct session *session,
		     struct resolved_event *resolved)
{
	struct stack stack = places_stack(session->places, resolved->stack);
	SCOPED_FREE uint32_t *named = xcalloc(stack.count, sizeof(*named));
	bool has_changed = false;

	for (uint32_t i = 0; i < stack.count; i++) {
		named[i] = name_place(follower, session->places, resolved, stack.places[i],
				      resolved->ips[i]);
		has_changed |= named[i] != stack.places[i];
	}
	stack.places = named;
	if (!has_changed)
		return;
	uint32_t old_stack = resolved->stack;

	resolved->stack = places_add_stack(session->places, stack);
	/* The quality note must not count it as unnamed. */
	session_restack(session, resolved, old_stack);
}
