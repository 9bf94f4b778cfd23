/*
 * Holds each frame of a stack against the call that its caller made. That restores the functions
 * that left by a tail call, and tells which of several folded functions was called. The work is
 * done once for each return address and function above it.
 */
#pragma once

#include "stack/locations.h"

/* What is known so far, for all threads and files. */
struct call_table *call_table_new(struct locations *locations);
void call_table_free(struct call_table *table);

/* One thread's way into it. */
struct calls *calls_new(struct call_table *table);
void calls_free(struct calls *calls);

/* A stack with an address for each location. */
struct addressed_stack {
	const uint32_t *locations;
	const uint64_t *ips;
	uint32_t count;
};

/* The result lasts until the next call, and as long as `stack`. */
struct addressed_stack calls_complete(struct calls *calls, const struct space *space,
				      struct addressed_stack stack);
