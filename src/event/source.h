/*
 * Where events come from: a file, a pipe or live rings. A source hands out small references in the
 * order that it has them; source/order.c sorts those by time, and only then are they decoded.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "event/event.h"
#include "event/recording.h"

struct record_ref {
	uint64_t time;      /* 0: ahead of everything that still waits */
	const void *record; /* only the source knows what this points to */

	/*
	 * Routine is a whole sample that lasts as long as the source, and that any thread can
	 * decode at any time. What follows is set only for those.
	 */
	int32_t pid, tid;
	uint32_t event; /* an index in the recording's events */
	uint16_t size;
	bool is_routine, in_kernel;
};

typedef VEC(struct record_ref) record_refs;

enum source_status {
	SOURCE_MORE,
	SOURCE_END,
	SOURCE_FAILED, /* reading failed. Damage is no failure: it is a gap */
};

struct source {
	const struct source_ops *ops;
	struct recording recording;
	uint64_t bytes_read, bytes_total; /* for progress; the total is 0 when unknown */
	struct stat file;                 /* what it reads; all zeroes for rings */
	struct paging *paging;   /* if its reader sets one, work on pages is listed there */
	struct prescan *prescan; /* source/ keeps it */
	struct bytes lasting;    /* what an event points to in here lasts as long as the source */
	bool will_change;        /* its next read may add to the recording's description */

	/* What it can do. */
	bool can_be_read_twice;
	bool is_stream; /* what is still to come is unknown, and may not have happened yet */
	bool lists_events_late; /* each when it is first met, and none that never occurs */
	bool has_stack_events;  /* a sample's chain is also a sample of its own */
	bool has_perf_records;
};

struct source_ops {
	/*
	 * Appends some references, and may raise `*settled`: a time that no later reference is
	 * before. Every reference up to that time is decoded before the next call, so the source
	 * may then release what they pointed to. A live source blocks for a tenth of a second at
	 * most. Only a stream, or one that has said so, may change the recording but for `events`.
	 */
	enum source_status (*read)(struct source *source, record_refs *refs, uint64_t *settled,
				   struct error *err);

	/* Called once for each reference. A record that makes no sense becomes a gap. */
	void (*decode)(struct source *source, struct record_ref ref, struct event *event);

	/* In its place, for routine ones: they pass in order, and are decoded by anyone later. */
	void (*pass)(struct source *source, size_t size);
	void (*decode_routine)(const struct source *source, const void *record, uint32_t index,
			       struct event *event);

	/*
	 * Gives back memory that a source needs only while it is read: before its turn comes, and
	 * after its last event. The recording's description stays.
	 */
	void (*rest)(struct source *source);

	/* Reads the same bytes from their start. NULL where opening the path again must do. */
	struct source *(*reopen)(const struct source *source, struct error *err);

	void (*close)(struct source *source);
};
