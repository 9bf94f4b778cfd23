#pragma once

#include "base/buf.h"
#include "event/event.h"

/* A whole line. It is a comment, which tools that parse samples pass over. */
void gap_text_put(const struct event *event, struct buf *out);
