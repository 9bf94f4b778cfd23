/* Two recordings, compared event by event. */
#pragma once

#include "analysis/diff.h"

/* Zero it, and set the first three. */
struct comparison {
	const struct session *session; /* of the old file, and then the new one */
	const char *paths[2];          /* by enum flame_side */
	bool absolute;

	struct diff_profile profiles[2];
	struct diff_names naming;
	VEC(struct diff) diffs;
	string_list warnings;
};

static inline void comparison_add(struct comparison *self, const struct resolved_event *resolved)
{
	diff_profile_add(&self->profiles[resolved->stream->index ? FLAME_NEW : FLAME_OLD],
			 resolved);
}

/* Makes `diffs`: one for each event that both have, or one if each has only one event. */
bool comparison_finish(struct comparison *self, struct error *err);
void comparison_free(struct comparison *self);
