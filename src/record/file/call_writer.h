/*
 * Writes into a recording what only the files can tell: the tail calls in its stacks, and all the
 * names of a folded function.
 */
#pragma once

#include "perfdata/writer.h"
#include "stack/locations.h"

struct call_writer {
	struct writer *writer;
	VEC(bool) is_stack_done;
	struct map written_folds;
	struct intern written_tail_calls;
};

/* From now on all goes to this writer, which has nothing yet. Frees all that it holds. */
void call_writer_restart(struct call_writer *calls, struct writer *writer);

/* `code` is in an image. */
void call_writer_add_location(struct call_writer *calls, struct locations *locations,
			      const struct code *code);

void call_writer_add_stack(struct call_writer *calls, struct locations *locations,
			   uint32_t stack_id);
