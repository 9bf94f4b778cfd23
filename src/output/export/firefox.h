/* The Firefox Profiler's processed format: a track a thread and event, with gaps as markers. */
#pragma once

#include "analysis/timeline.h"
#include "base/sink.h"
#include "output/export/weighing.h"

void firefox_write(struct session *session, const struct timeline *timeline, enum weighing weighing,
		   struct sink *sink);
