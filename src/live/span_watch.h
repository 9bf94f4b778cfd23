/* Runs an analysis of spans on a capture, whether or not the kernel pairs the events for it. */
#pragma once

#include "analysis/spans/span.h"
#include "live/loop.h"

struct span_watcher {
	struct pairing *pairing;
	bool (*take)(void *context, const struct resolved_event *resolved, struct error *err);

	/* As in struct live_consumer. NULL for an analysis whose results hold the session's ids. */
	void (*carry)(void *context, struct compaction *compaction);
	uint64_t compact_bytes;
	void (*tidy)(void *context); /* ten times a second; or NULL */

	void *context;
	struct sink *out; /* it is flushed often, and the watch ends if that fails */
};

/* Call it after capture_start(). Blocks until the capture ends. */
bool span_watch(struct live *live, const struct span_watcher *watcher, struct error *err);
