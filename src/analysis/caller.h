/*
 * Finds the function that is to blame for a stack: the first that is not tracing glue, a lock
 * primitive or an allocator. A profile that says lock_acquire on every row tells nothing.
 */
#pragma once

#include "base/parse.h"
#include "stack/locations.h"

/* `patterns` are more shell patterns of functions to skip; NULL for none. They are borrowed. */
struct callers *callers_new(struct locations *locations, const string_list *patterns);
void callers_free(struct callers *callers);

/* A function id: the outermost one if all are passed over, and NO_ID for an empty stack. */
uint32_t callers_find(struct callers *callers, uint32_t stack);
