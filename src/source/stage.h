/* One step between a source and the session. Each stage pulls events from the one before it. */
#pragma once

#include "source/order.h"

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

/* The source's events in time order. */
struct ordered_stage {
	struct stage stage;
	struct source *source; /* it stays the caller's */
	struct order order;
	uint64_t settled;
	bool ended, has_paused;
	struct event *slot, event; /* it decodes into the slot, which a caller may set */
};

struct ordered_stage *ordered_stage_new(struct source *source);

/* Some of the references that come next, as far as they are settled. `order.next` is the first. */
size_t ordered_stage_peek(struct ordered_stage *self, const struct record_ref **refs);

/* Frees the stage and those before it, as far as `kept`, which may be NULL. */
void stages_free(struct stage *last, const struct stage *kept);
