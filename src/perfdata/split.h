/* Cuts a feed into records, and finds the next good one after damage. */
#pragma once

#include "perfdata/event_table.h"
#include "perfdata/feed.h"

enum split_status {
	SPLIT_RECORD,
	SPLIT_DAMAGE,  /* bytes were passed over */
	SPLIT_CUT,     /* the feed ended within a record */
	SPLIT_STARVED, /* the feed needs more bytes */
	SPLIT_END,
};

struct raw_record {
	uint32_t type;
	struct bytes record;  /* whole, and long enough for the fields of its type */
	struct bytes payload; /* tracing data and hardware trace follow their record */

	/* For damage and a cut. */
	uint64_t offset, size;
};

enum split_status split_next(const struct event_table *events, struct feed *feed,
			     struct raw_record *raw);
