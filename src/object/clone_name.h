/* Compilers name the parts and copies of a function by suffixes: "parse.part.0.cold". */
#pragma once

#include "base/common.h"

/* The function's own name. */
struct bytes clone_stem(const char *name);

/* Whether it names code that was moved out of its function, and is entered by a jump. */
bool clone_is_moved_part(const char *name);
