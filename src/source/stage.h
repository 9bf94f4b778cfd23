/* One step between a source and the session. Each stage pulls events from the one before it. */
#pragma once

#include "event/source.h"

enum step {
	STEP_EVENT,
	STEP_IDLE, /* nothing yet: time to show progress or redraw, then ask again */
	STEP_END,
	STEP_FAILED,
};

struct stage {
	/* The event lasts until the next call. */
	enum step (*next)(struct stage *stage, const struct event **event, struct error *err);
	void (*free)(struct stage *stage); /* only itself */
	struct stage *upstream;
};

static inline enum step stage_next(struct stage *stage, const struct event **event,
				   struct error *err)
{
	return stage->next(stage, event, err);
}

/* The source's events in time order. The source stays the caller's. */
struct stage *ordered_stage_new(struct source *source);

/* Gives each sample the user chain that the kernel recorded later, and keeps the time order. */
struct stage *deferred_stage_new(struct stage *upstream);

/* Makes a sample that read a group of counters into one sample for each that has moved. */
struct stage *counter_stage_new(struct stage *upstream);

/* Frees the stage and all before it. */
void stages_free(struct stage *last);
