/* Builds the chain of stages and the state of one recording. */
#pragma once

#include "run/session.h"

/* Takes over the source. */
struct stream *stream_new(struct session *session, struct source *source);
void stream_free(struct stream *stream);

/* Before its first event and after its last, a stream holds little: a session may have thousands.
 */
void stream_begin(struct stream *stream, struct session *session);
void stream_retire(struct stream *stream);
