/* A copy of an event that outlives its source's next call. */
#pragma once

#include "base/arena.h"
#include "event/event.h"

struct held_event {
	struct event event;
	struct arena storage;
};

struct held_event *held_event_new(const struct event *event);
void held_event_free(struct held_event *held);
