/*
 * Finds the thread states that a thread is running, whether or not it holds the GIL. It has one for
 * each interpreter that it has entered.
 *
 * From 3.13 a state has its thread's tid. Before, that is missing, or stale after a fork, or of
 * another thread that lent the state. But each has the address of something on its thread's stack.
 */
#pragma once

#include "language/cpython/process.h"

typedef VEC(uint64_t) cpython_addresses;

/* What is remembered of a thread. All zeroes is nothing. */
struct cpython_thread {
	uint64_t state;                 /* the one that it had last */
	uint64_t stack_low, stack_high; /* a part of its stack */
	int64_t native_id;
	view_blocks blocks;
};

/* Replaces `states` with those that have frames, newest interpreter first. */
void cpython_find_states(struct cpython_process *process, struct stopped_thread stopped,
			 struct cpython_thread *thread, cpython_addresses *states);

/* Of a state of the thread that stands at `ip`. 0 if it has none. */
uint64_t cpython_innermost_frame(struct cpython_process *process, uint64_t state, uint64_t ip);
