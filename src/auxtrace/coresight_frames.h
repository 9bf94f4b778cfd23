/*
 * Takes CoreSight's 16-byte frames apart. OpenCSD can do that too, but then all sources move in
 * step: none can wait for its time to come, or start again alone after an error.
 */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

enum { TRACE_ID_COUNT = 128 };

struct frame_mark {
	size_t index;  /* of the first byte that the source has in a frame */
	size_t offset; /* of that frame */
};

/* What one trace unit wrote. */
struct source_trace {
	struct buf bytes;
	VEC(struct frame_mark) frames;
	VEC(size_t) barriers; /* the indexes at which the driver marked a break */
};

/* `sources` is by trace id and starts zeroed. Returns how many bytes have no known source. */
size_t frames_split(struct bytes framed, struct source_trace sources[TRACE_ID_COUNT]);

/* The offset of the frame that holds a byte; `index` itself for trace that had no frames. */
size_t source_trace_offset(const struct source_trace *source, size_t index);

void source_trace_free(struct source_trace *source);
