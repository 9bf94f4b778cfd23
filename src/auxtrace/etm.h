/* ETMv4 and ETE instruction trace: taken out of CoreSight's frames, and decoded by OpenCSD. */
#pragma once

#include "auxtrace/decoder.h"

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

/* `input` has the unit's bytes without frames. Takes over `source`, which may be all zeroes. */
struct decoder *etm_decoder_new(const struct decoder_input *input, const struct etm_unit *unit,
				struct source_trace *source);
