/*
 * The one loop of the commands that follow a running machine. It runs a capture through a session,
 * hands the events to a consumer, gives that its ticks, and keeps the session's memory steady.
 */
#pragma once

#include "record/perf/capture.h"
#include "run/compaction.h"

enum { LIVE_COMPACT_BYTES = 8 << 20 };

struct live {
	struct capture *capture;
	struct session *session;
	struct language_tracker *languages;
	bool is_done; /* the consumer sets it to end the loop early */
	size_t size_after_compaction;
};

/* `tick`, `poll` and `carry` may be NULL. False is a failure, and ends the loop. */
struct live_consumer {
	bool (*take)(void *context, const struct resolved_event *resolved, struct error *err);

	/* Each is timed from the end of the one before, so slow ones leave time for events. */
	bool (*tick)(void *context, struct error *err);
	uint64_t first_tick_ns, tick_ns;

	/* Often enough for a keyboard. With `is_idle`, the loop may wait for events next. */
	void (*poll)(void *context, bool is_idle);

	/* Renews all ids that it holds. It follows a tick, if the session has grown by so much. */
	void (*carry)(void *context, struct compaction *compaction);
	uint64_t compact_bytes;

	void *context;
};

/* As capture_open(). Close it whether or not this fails. */
bool live_open(struct live *live, const struct capture_options *capture, struct event_list *events,
	       struct session_options session, struct error *err);

/* Call it after capture_start(). Blocks until the capture ends or the consumer is done. */
bool live_run(struct live *live, const struct live_consumer *consumer, struct error *err);

void live_close(struct live *live, struct capture_outcome *outcome);
