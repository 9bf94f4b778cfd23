/* Suggestions for a misspelt name. */
#pragma once

#include "base/parse.h"

/* "A, B or C": the few `candidates` that `name` may be a misspelling of. NULL if none is near. */
char *nearest_names(const char *name, const string_list *candidates);
