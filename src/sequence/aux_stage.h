/* Adds the samples and gaps of hardware trace. It goes just before the stage of the machine. */
#pragma once

#include "run/session.h"

/* Fills `stream->trace`. */
struct stage *aux_stage_new(struct stage *upstream, struct stream *stream,
			    const struct session_options *options);
