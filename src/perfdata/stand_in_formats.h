/*
 * perf refuses a file whose tracepoints have no formats, which is how its own killed recordings
 * end up. These formats have the common fields and say that the rest is unknown.
 */
#pragma once

#include "base/buf.h"
#include "event/recording.h"

/* Appends tracing data for the recording's tracepoints; nothing if it has none. */
void stand_in_formats_put(struct buf *out, const struct recording *recording);
