#include "machine/space.h"

struct code_name *code_name_new(struct arena *arena, const struct jit_function *function)
{
	struct code_name name = {
		.name = arena_copy(arena, function->name.data, function->name.size),
		.start = function->start,
		.size = function->size,
		.since = function->since,
		.lines = arena_copy_bytes(arena, function->lines),
		.eh_frame = arena_copy_bytes(arena, function->eh_frame),
		.eh_frame_offset = function->eh_frame_offset,
		.is_timed = function->is_timed,
	};

	return arena_copy(arena, &name, sizeof(name));
}

struct jit_function code_name_function(const struct code_name *name)
{
	return (struct jit_function){
		.start = name->start,
		.size = name->size,
		.name = bytes_of_string(name->name),
		.lines = name->lines,
		.eh_frame = name->eh_frame,
		.eh_frame_offset = name->eh_frame_offset,
		.since = name->since,
		.is_timed = name->is_timed,
	};
}

struct space *space_new(uint64_t *last_id)
{
	struct space *space = NEW(struct space);

	space->id = ++*last_id;
	space->users = 1;
	return space;
}

struct space *space_edit(struct space **space, uint64_t *last_id)
{
	struct space *old = *space;

	if (old->users == 1) {
		old->id = ++*last_id;
		return old;
	}
	*space = space_new(last_id);
	(*space)->images = range_map_copy(&old->images);
	(*space)->names = range_map_copy(&old->names);
	(*space)->runtime = old->runtime;
	(*space)->has_owner = old->has_owner;
	(*space)->owner = old->owner;
	old->users--;
	return *space;
}

void space_map(struct space *space, struct range range)
{
	const struct image *image = range.owner;
	enum runtime runtime = runtime_of_image(image->name);

	space->runtime = MAX(space->runtime, runtime);
	range_map_set(&space->images, range);
}

void space_set_owner(struct space **space, struct user owner, uint64_t *last_id)
{
	if (!(*space)->has_owner)
		(*space)->id =
			++*last_id; /* it stays shared, as a server's workers are one user's */
	else if ((*space)->owner.uid != owner.uid)
		space_edit(space, last_id);
	(*space)->has_owner = true;
	(*space)->owner = owner;
}

struct space *space_share(struct space *space)
{
	space->users++;
	return space;
}

void space_release(struct space *space)
{
	if (--space->users)
		return;
	range_map_free(&space->images);
	range_map_free(&space->names);
	free(space);
}
