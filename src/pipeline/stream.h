/* Builds the chain of stages and the state of one recording. */
#pragma once

#include "pipeline/session.h"

/* Takes over the source. */
struct stream *stream_new(struct session *session, struct source *source);
void stream_free(struct stream *stream);
