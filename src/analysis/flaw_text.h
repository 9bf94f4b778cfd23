/* The words for what is wrong with a stack: its cause, and what to do about it. */
#pragma once

#include "arch/chain.h"
#include "base/buf.h"
#include "machine/machine.h"

/* `end` is one that cuts a stack. */
const char *flaw_text_of_cut(enum stack_end end);

/* `image` is NULL outside every mapping, and `problem` if the file is at hand. */
void flaw_text_put_unnamed(struct buf *out, struct image *image, const char *problem);
