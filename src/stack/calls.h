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
	VEC(uint32_t) locations;
	VEC(uint64_t) ips;
};

static inline void addressed_push(struct addressed_stack *stack, uint32_t location, uint64_t ip)
{
	vec_push(&stack->locations, location);
	vec_push(&stack->ips, ip);
}

void calls_complete(struct calls *calls, const struct space *space, struct addressed_stack *stack);
