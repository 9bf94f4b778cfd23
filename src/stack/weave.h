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
