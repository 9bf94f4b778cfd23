/*
 * Writes into a recording the name of every address that its samples use, each once and ahead of
 * the first of them, so that the file can be read with nothing else at hand.
 */
#pragma once

#include "perfdata/writer.h"
#include "pipeline/session.h"
#include "record/jit_follower.h"

/* With `fills_cache`, each file that has samples is also copied to the user's cache. */
struct name_keeper *name_keeper_new(struct writer *writer, struct session *session,
				    struct jit_follower *jit, bool fills_cache);
void name_keeper_free(struct name_keeper *keeper);

/* `user_chain_kept`: the user part of the kernel's own chain goes into the file too. */
void name_keeper_add_sample(struct name_keeper *keeper, const struct resolved_event *resolved,
			    bool user_chain_kept);

/* Writes the names that a JIT gave only after their samples were written. */
void name_keeper_finish(struct name_keeper *keeper);
