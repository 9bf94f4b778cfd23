/* What a thread did since the last gap: the calls that are still open, and its latest branches. */
#pragma once

#include "base/vec.h"
#include "event/sample.h"

struct open_call {
	uint64_t return_address;
	uint32_t flags;  /* enum flow_flag */
	bool left_trace; /* what it called is not traced, so its return will not be seen */
};

/* All zeroes is empty. */
struct history {
	VEC(struct open_call) calls; /* outermost first */
	VEC(struct branch) branches; /* oldest first */
};

/* A taken branch. An end that is not known is 0. */
struct transfer {
	uint64_t from, to;
	uint64_t return_address;
	uint32_t flags; /* enum flow_flag */
};

/*
 * Keeps at least `kept` branches. Returns the depth at which the branch shows, which is the same
 * for a call and its return. An exception return that ends a system call gets the flags of one.
 */
uint32_t history_add(struct history *history, struct transfer *transfer, size_t kept);

void history_clear(struct history *history);
void history_free(struct history *history);
