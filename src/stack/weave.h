/* Puts a sample's language frames (event/language_frame.h) among its native ones. */
#pragma once

#include "stack/calls.h"

enum weave_view {
	WEAVE_PROGRAM, /* without carriers, or the run time's frames between two of the program */
	WEAVE_NATIVE,  /* with those, as far as they have names */
	WEAVE_WHOLE,   /* for a recorder: each carrier follows all that it carries */
};

/* Set the first part. It serves one thread. */
struct weaver {
	struct locations *locations;
	enum weave_view view;

	struct addressed_stack woven;
	const struct language_function *callee; /* the latest function of the program, or NULL */
	size_t after_callee;
};

/* A language frame gets its carrier's address, or 0 without one. */
void weaver_run(struct weaver *self, const struct machine *machine, struct words frames,
		struct addressed_stack *stack);

void weaver_free(struct weaver *self);

/* A process chooses the paths of its sources, so they are read with no more than its rights. */
void woven_note_runner(const struct locations *locations, struct stack stack,
		       const struct space *space);

/*
 * The location of the program's function that the frames from `first` on work for: only the run
 * time's own lie before it, or it waits in them. Otherwise NO_ID.
 */
uint32_t woven_principal(const struct locations *locations, struct stack stack, uint32_t first);
