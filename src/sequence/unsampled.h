/* Adds samples of the kind SAMPLE_UNSAMPLED for the CPU time that an event's own have missed. */
#pragma once

#include "run/session.h"

/* Adds a stage for each event that has accounts, and returns the last stage. */
struct stage *unsampled_stages_new(struct stage *upstream, struct stream *stream,
				   const struct session *session);
