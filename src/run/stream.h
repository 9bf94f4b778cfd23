/* Builds the state of one recording. */
#pragma once

#include "run/session.h"

/* Takes over the source. */
struct stream *stream_new(struct session *session, struct source *source);
void stream_free(struct stream *stream);

/* After its last event, a stream holds little: a session may have thousands. */
void stream_retire(struct stream *stream);
