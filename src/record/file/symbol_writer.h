/*
 * Writes into a recording the name of every address that its samples use, each once and ahead of
 * the first of them, so that the file can be read with nothing else at hand.
 */
#pragma once

#include "perfdata/writer.h"
#include "run/session.h"

/* With `fills_cache`, each file that has samples is also copied to the user's cache. */
struct symbol_writer *symbol_writer_new(struct session *session, bool fills_cache);
void symbol_writer_free(struct symbol_writer *symbols);

/* From now on names go to this writer, which has none yet. Call it before adding any. */
void symbol_writer_restart(struct symbol_writer *symbols, struct writer *writer);

/* Call it when the session is compacted. Names that are used again are then written again. */
void symbol_writer_forget_images(struct symbol_writer *symbols);

/*
 * `user_chain_kept`: the user part of the kernel's own chain goes into the file too. A sample whose
 * chain is unwound already, and all the user's, may come without a stack.
 */
void symbol_writer_add_sample(struct symbol_writer *symbols, const struct resolved_event *resolved,
			      bool user_chain_kept);

/* For a sample that is no longer at hand. Of `event`, only the task and the time are used. */
void symbol_writer_add_stack(struct symbol_writer *symbols, const struct event *event,
			     uint32_t stack_id, const uint64_t *ips);

/* Gives `to` the build id of each image that has had a name. */
void symbol_writer_list_images(const struct symbol_writer *symbols, struct writer *to);

/* Writes the names that a JIT gave only after their samples were written. */
void symbol_writer_write_late_names(struct symbol_writer *symbols, struct writer *to);
