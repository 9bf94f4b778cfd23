/* Opens a recording of any format, which is told by its content. */
#pragma once

#include "event/source.h"

struct source *recording_open(const char *path, struct error *err);

/*
 * Reads the file a second time, and shows `visit` its events in time order until that returns
 * false. Returns false for what can be read only once, such as a pipe.
 */
bool recording_scan(const char *path, bool (*visit)(void *context, const struct event *event),
		    void *context);
