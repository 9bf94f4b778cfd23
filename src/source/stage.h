/* One step between a source and the session. Each stage pulls events from the one before it. */
#pragma once

#include "event/source.h"

enum step {
	STEP_EVENT,
	STEP_IDLE, /* nothing yet: time to show progress or redraw, then ask again */
	STEP_SYNC, /* what others share is about to change: let them finish, then ask again */
	STEP_END,
	STEP_FAILED,
};

/* The first member of a block from the heap. */
struct stage {
	/* The event lasts until the next call. */
	enum step (*next)(struct stage *stage, const struct event **event, struct error *err);
	void (*release)(struct stage *stage); /* frees what it holds; or NULL */
	struct stage *upstream;
};

static inline enum step stage_next(struct stage *stage, const struct event **event,
				   struct error *err)
{
	return stage->next(stage, event, err);
}

/* The source's events in time order. The source stays the caller's. */
struct stage *ordered_stage_new(struct source *source);

/* Makes it decode the next event there. */
void ordered_stage_aim(struct stage *stage, struct event *slot);

/* Some of the references that come next, as far as they are settled; and passing over the first. */
size_t ordered_stage_peek(struct stage *stage, const struct record_ref **refs);
void ordered_stage_skip(struct stage *stage, size_t count);

/* Frees the stage and those before it, as far as `kept`, which may be NULL. */
void stages_free(struct stage *last, const struct stage *kept);
