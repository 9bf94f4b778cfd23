/* Where the recorded kernel's code lay. */
#pragma once

#include "object/image.h"

/* The run-time address at which the text of the kernel or a module starts; 0 if unknown. */
uint64_t kernel_text_start(struct image *image);
