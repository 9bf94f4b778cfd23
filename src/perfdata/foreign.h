/* Says what a file is that someone took for a recording. */
#pragma once

#include "base/input.h"

/* Always returns false, for `return foreign_explain(...)`. */
bool foreign_explain(struct input *input, struct error *err);
