/*
 * Puts the frames of a sighting on the native frames that run them. Each call of the eval loop runs
 * the frames up to an entry, so the two stacks are matched by counting from the leaf.
 */
#pragma once

#include "language/cpython/eval_loop.h"
#include "language/cpython/functions.h"

/* All zeroes but for `loop` is ready. */
struct cpython_placer {
	const struct cpython_eval_loop *loop;
	struct cpython_functions functions;
	VEC(size_t) loops; /* the places of its calls in the chain in hand */

	uint32_t working_depth; /* the least of a head, where the leaf was the loop */
};

void cpython_placer_free(struct cpython_placer *self);

void cpython_place(struct cpython_placer *self, struct cpython_process *process,
		   struct language_sample *sample);
