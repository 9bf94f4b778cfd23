/* Where the functions of a stripped program begin and end, as its unwind tables tell. */
#pragma once

#include "object/image.h"

/* The function at `offset`, by the file or the recording. Its name is "". `image` may be NULL. */
bool bounds_of(struct image *image, uint64_t offset, struct image_symbol *bounds);

/* How a function was built. Each is set only if its file shows it. */
enum code_trait {
	CODE_LACKS_CFI = 1 << 0,
	CODE_LACKS_RECORD = 1 << 1, /* it never sets a frame pointer */
	CODE_IS_GO = 1 << 2,
};

unsigned bounds_find_traits(struct image *image, uint64_t offset);
