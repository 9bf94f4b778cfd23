/*
 * Keeps a live session's memory steady. Its tables of stacks, places, names and images only grow;
 * a renewal starts them again with what running tasks use and what the caller carries over.
 */
#pragma once

#include "pipeline/session.h"

/* Roughly the bytes that a renewal could give back. */
size_t renewal_size(const struct session *session);

/* For a session of one stream, between two events. It ends all the session's ids but its kinds. */
struct renewal *renewal_begin(struct session *session);

/* From an old id to the new one. */
uint32_t renewal_carry_stack(struct renewal *renewal, uint32_t id);
uint32_t renewal_carry_name(struct renewal *renewal, uint32_t name);

/* Frees the old tables, with their images and functions. */
void renewal_end(struct renewal *renewal);
