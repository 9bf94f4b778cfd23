/*
 * Writes into a recording what only the files can tell: the tail calls in its stacks, and all the
 * names of a folded function.
 */
#pragma once

#include "perfdata/writer.h"
#include "stack/locations.h"

struct call_keeper {
	struct writer *writer;
	VEC(bool) is_stack_done;
	struct map written_folds;
	struct intern written_tail_calls;
};

/* From now on all goes to this writer, which has nothing yet. Frees all that the keeper holds. */
void call_keeper_restart(struct call_keeper *keeper, struct writer *writer);

/* `code` is in an image. */
void call_keeper_add_location(struct call_keeper *keeper, struct locations *locations,
			      const struct code *code);

void call_keeper_add_stack(struct call_keeper *keeper, struct locations *locations,
			   uint32_t stack_id);
