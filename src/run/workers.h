/*
 * Keeps threads at work on batches. Whichever is free fills the next batch, one at a time, or works
 * on a filled one. The caller is one of them, and takes the results in order. With more threads,
 * batches are smaller.
 */
#pragma once

#include "run/session_state.h"

/* Threads start as there is work for them, up to `jobs` with the caller's. */
struct workers *workers_new(struct session *session, unsigned jobs);

/* Drops what is in flight. */
void workers_free(struct workers *self);

/* The next batch, finished. It lasts until the next call. */
struct batch *workers_next(struct workers *self);
