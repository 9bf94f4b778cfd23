#include "machine/space.h"

struct space *space_new(uint64_t *last_id)
{
	struct space *space = NEW(struct space);

	space->id = ++*last_id;
	space->users = 1;
	return space;
}

static void copy_ranges(range_map *to, const range_map *from)
{
	vec_reserve(to, from->count);
	vec_each(range, from)
		vec_push(to, *range);
}

struct space *space_edit(struct space **space, uint64_t *last_id)
{
	struct space *old = *space;

	if (old->users == 1) {
		old->id = ++*last_id;
		return old;
	}
	*space = space_new(last_id);
	copy_ranges(&(*space)->images, &old->images);
	copy_ranges(&(*space)->names, &old->names);
	old->users--;
	return *space;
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
	vec_free(&space->images);
	vec_free(&space->names);
	free(space);
}
