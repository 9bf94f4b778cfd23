/* Asks providers for the frames of threads that stand still. It serves one thread. */
#pragma once

#include "base/map.h"
#include "record/perf/runtime_watch.h"

/* Set the first part, and zero the rest. */
struct sighter {
	struct runtime_watch *watch;
	struct sightings *sightings;

	struct map instances; /* by pid */
	size_t count_after_sweep;
	sighting_words words; /* of the latest look */
};

/* False if the process holds no run time that is sighted, or nothing was seen. */
bool sighter_look(struct sighter *self, uint32_t pid, struct stopped_thread thread);

void sighter_free(struct sighter *self);
