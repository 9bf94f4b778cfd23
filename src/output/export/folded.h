/* Stacks as "comm;outermost;...;leaf", the input of flame graphs. */
#pragma once

#include "analysis/profile.h"
#include "base/sink.h"
#include "output/export/weighing.h"

/* Appends a stack's frames, outermost first, each after a ';'. */
void folded_put_stack(struct buf *out, struct locations *locations, struct stack stack);

/*
 * One line a stack of the kind shown, in byte order. Each sample key becomes a leading frame. By
 * default the counts are in samples of the mean period; those of a wall clock are always
 * microseconds.
 */
void folded_write(struct profile *profile, enum weighing weighing, struct sink *sink);
