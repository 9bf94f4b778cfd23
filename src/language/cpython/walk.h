/* Makes sightings of threads that stand still, as the BPF programs do of those that run. */
#pragma once

#include "base/map.h"
#include "language/cpython/threads.h"

/* All zeroes is ready. */
struct cpython_walker {
	struct map threads; /* a cpython_thread, by tid */
	cpython_addresses states;
	VEC(struct cpython_frame) frames;
	struct buf description;
};

void cpython_walker_free(struct cpython_walker *self);

/* Replaces `words`, and puts the description of each code object that is new. */
void cpython_walk(struct cpython_walker *self, struct cpython_process *process,
		  struct stopped_thread stopped, sighting_words *words);
