/* How the time of a wall-clock profile divides, as a comment above its table. */
#pragma once

#include "analysis/profile.h"

/* Appends a line that starts with a newline, or nothing for another kind of event. */
void wall_clock_put_summary(const struct profile *profile, uint32_t kind, struct buf *out);
