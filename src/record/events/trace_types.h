/* What print formats use of the running kernel and do not hold: its types and its variables. */
#pragma once

#include "base/buf.h"
#include "event/recording.h"

/* Appends only what these formats need, and leaves out what cannot be had. */
void trace_types_gather(int tracefs, const struct tracepoint_format *formats, size_t count,
			struct buf *btf, struct buf *variables);
