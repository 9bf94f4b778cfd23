/*
 * Finds the function that is to blame for a stack: the first that is not tracing glue, a lock
 * primitive or an allocator. A profile that says lock_acquire on every row tells nothing.
 */
#pragma once

#include "base/parse.h"
#include "stack/locations.h"

/* Set the first two, which are borrowed, and leave the rest zero. */
struct callers {
	struct locations *locations;
	const string_list *patterns; /* more shell patterns of functions to skip; or NULL */
	VEC(uint8_t) verdicts;       /* by function */
	VEC(uint32_t) by_stack;      /* a function id + 1 */
};

void callers_free(struct callers *callers);

/* A function id: the outermost one if all are passed over, and NO_ID for an empty stack. */
uint32_t callers_find(struct callers *callers, uint32_t stack);
