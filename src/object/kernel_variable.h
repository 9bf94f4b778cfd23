/* Names for pointers into the kernel's data, most of which point to memory that has no name. */
#pragma once

#include "object/image.h"

/*
 * The static variable that holds the address. `image` is the kernel, or the module that is mapped
 * there. A function or the mark of a section is no answer, however near.
 */
bool kernel_variable_find(struct image *image, uint64_t address, struct image_symbol *variable);
