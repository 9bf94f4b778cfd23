/* Cuts a feed into records, and finds the next good one after damage. */
#pragma once

#include "perfdata/event_table.h"
#include "perfdata/feed.h"

enum frame_status {
	FRAME_RECORD,
	FRAME_DAMAGE,  /* bytes were passed over */
	FRAME_CUT,     /* the feed ended within a record */
	FRAME_STARVED, /* the feed needs more bytes */
	FRAME_END,
};

struct frame {
	uint32_t type;
	struct bytes record;  /* whole, and long enough for the fields of its type */
	struct bytes payload; /* tracing data and hardware trace follow their record */

	/* For damage and a cut. */
	uint64_t offset, size;
};

enum frame_status frame_next(const struct event_table *events, struct feed *feed,
			     struct frame *frame);
