/*
 * Keeps a live session's memory steady. Its tables of stacks, locations, names and images only
 * grow; a compaction starts them again with what running tasks use and what the caller carries
 * over.
 */
#pragma once

#include "run/session.h"

/* Roughly the bytes that a compaction could give back. */
size_t compaction_size(const struct session *session);

/* For a session of one stream, between two events. It ends all the session's ids but its kinds. */
struct compaction *compaction_begin(struct session *session);

/* From an old id to the new one. */
uint32_t compaction_carry_stack(struct compaction *compaction, uint32_t id);
uint32_t compaction_carry_name(struct compaction *compaction, uint32_t name);

/* Frees the old tables, with their images and functions. */
void compaction_end(struct compaction *compaction);
