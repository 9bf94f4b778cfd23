/* The names by which a user may ask for a function. */
#pragma once

#include "stack/locations.h"

/* The length of "parse" in "parse.isra.0". */
size_t name_without_clone_suffix(const char *name);

/*
 * Whether `text`, up to its end or one of `separators`, names the function: as any output prints
 * it, or without its parameters or suffix, which then stands for all overloads and clones.
 */
bool function_is_named(const struct function *function, const char *text, const char *separators);
