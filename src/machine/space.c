#include "machine/space.h"

#include "base/alloc.h"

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
