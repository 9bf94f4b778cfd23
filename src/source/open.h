/* Opens a recording of any format, which is told by its content. */
#pragma once

#include "event/source.h"

struct source *recording_open(const char *path, struct error *err);

void source_close(struct source *source);

/* To be replaced by the prescan. */
bool recording_scan(const char *path, bool (*visit)(void *context, const struct event *event),
		    void *context);
