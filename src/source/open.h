/* Opens a recording of any format, which is told by its content. */
#pragma once

#include "event/source.h"

struct source *recording_open(const char *path, struct error *err);

void source_close(struct source *source);
