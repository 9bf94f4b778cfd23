/* ETMv4 and ETE instruction trace, decoded by OpenCSD. */
#pragma once

#include "auxtrace/coresight_frames.h"
#include "auxtrace/decoder.h"

/* `input` has the unit's bytes without frames. Takes over `source`, which may be all zeroes. */
struct decoder *etm_decoder_new(const struct decoder_input *input, const struct etm_unit *unit,
				struct source_trace *source);
