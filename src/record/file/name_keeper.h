/*
 * Writes into a recording the name of every address that its samples use, each once and ahead of
 * the first of them, so that the file can be read with nothing else at hand.
 */
#pragma once

#include "perfdata/writer.h"
#include "pipeline/session.h"

/* With `fills_cache`, each file that has samples is also copied to the user's cache. */
struct name_keeper *name_keeper_new(struct session *session, bool fills_cache);
void name_keeper_free(struct name_keeper *keeper);

/* From now on names go to this writer, which has none yet. Call it before adding any. */
void name_keeper_restart(struct name_keeper *keeper, struct writer *writer);

/* Call it when the session is renewed. Names that are used again are then written again. */
void name_keeper_forget_images(struct name_keeper *keeper);

/* `user_chain_kept`: the user part of the kernel's own chain goes into the file too. */
void name_keeper_add_sample(struct name_keeper *keeper, const struct resolved_event *resolved,
			    bool user_chain_kept);

/* For a sample that is no longer at hand. Of `event`, only the task and the time are used. */
void name_keeper_add_stack(struct name_keeper *keeper, const struct event *event, uint32_t stack_id,
			   const uint64_t *ips);

/* Gives `to` the build id of each image that has had a name. */
void name_keeper_list_images(const struct name_keeper *keeper, struct writer *to);

/* Call it once the session has its machine, which tells what JITs announce. */
void name_keeper_listen(struct name_keeper *keeper, struct machine *machine);

/* Writes the names that a JIT gave only after their samples were written. */
void name_keeper_write_late_names(struct name_keeper *keeper, struct writer *to);
