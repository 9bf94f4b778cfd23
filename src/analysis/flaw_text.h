/* The words for an address without a name: the cause, and what to do about it. */
#pragma once

#include "base/buf.h"
#include "machine/machine.h"

/* `image` is NULL outside every mapping, and `problem` if the file is at hand. */
void flaw_text_put_unnamed(struct buf *out, struct image *image, const char *problem);
