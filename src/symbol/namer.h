/*
 * Chooses how the functions of one image are shown: demangled, and without parameters unless the
 * image has overloads of that name. The answer does not depend on what was asked before.
 * Any thread may ask.
 */
#pragma once

#include "object/image.h"

struct namer *namer_new(struct image *image);
void namer_free(struct namer *namer);

/* `mangled` must outlive the namer, which owns the result unless that is `mangled` itself. */
const char *namer_show(struct namer *namer, const char *mangled);
