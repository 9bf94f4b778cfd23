/* The Firefox Profiler's processed format: a track a thread and event, with gaps as markers. */
#pragma once

#include "analysis/timeline.h"
#include "base/sink.h"

void firefox_write(struct session *session, const struct timeline *timeline, bool by_period,
		   struct sink *sink);
