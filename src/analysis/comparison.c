#include "analysis/comparison.h"

/* Returns how many kinds have samples, and gives the last of them. */
static size_t add_names(struct comparison *self, enum flame_side side, uint32_t *last)
{
	struct locations *locations = session_locations(self->session);
	const struct diff_profile *profile = &self->profiles[side];
	size_t count = 0;

	for (uint32_t kind = 0; kind < profile->kinds.count; kind++) {
		vec_each(each, &profile->kinds.items[kind].stacks)
			diff_names_add(&self->naming, locations,
				       locations_stack(locations, each->stack));
		if (diff_profile_has_kind(profile, kind)) {
			*last = kind;
			count++;
		}
	}
	return count;
}

static void add_diff(struct comparison *self, uint32_t old, uint32_t new)
{
	size_t index = self->diffs.count;

	diff_build(vec_slot(&self->diffs, index),
		   &(struct diff_input){self->session,
					&self->naming,
					{&self->profiles[0], &self->profiles[1]},
					{[FLAME_OLD] = old, [FLAME_NEW] = new},
					self->absolute});
}

bool comparison_finish(struct comparison *self, struct error *err)
{
	const struct event_kind *events = session_kinds(self->session)->items;
	uint32_t old = 0, new = 0;
	size_t count = 0;

	session_name_all(self->session);
	for (enum flame_side side = 0; side < 2; side++) {
		size_t kinds = add_names(self, side, side == FLAME_OLD ? &old : &new);

		if (!kinds)
			return error_set(err, "%s has no samples to compare", self->paths[side]);
		count += kinds;
	}
	if (count == 2 && old != new && !self->absolute) {
		vec_push(&self->warnings, xasprintf("different events are compared: %s with %s",
						    events[old].name, events[new].name));
		add_diff(self, old, new);
		return true;
	}
	for (enum flame_side side = 0; side < 2; side++)
		for (uint32_t kind = 0; kind < session_kinds(self->session)->count; kind++) {
			if (!diff_profile_has_kind(&self->profiles[side], kind))
				continue;
			if (!diff_profile_has_kind(&self->profiles[!side], kind))
				vec_push(&self->warnings,
					 xasprintf("%s is left out: only %s has samples of it",
						   events[kind].name, self->paths[side]));
			else if (side == FLAME_NEW)
				add_diff(self, kind, kind);
		}
	return self->diffs.count ||
	       error_set(err, "%s and %s have no event in common; record both with the same -e",
			 self->paths[FLAME_OLD], self->paths[FLAME_NEW]);
}

void comparison_free(struct comparison *self)
{
	vec_each(diff, &self->diffs)
		diff_free(diff);
	vec_free(&self->diffs);
	diff_names_free(&self->naming);
	diff_profile_free(&self->profiles[0]);
	diff_profile_free(&self->profiles[1]);
	string_list_free(&self->warnings);
}
