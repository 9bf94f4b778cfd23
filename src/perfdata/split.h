/* Cuts a feed into records, and finds the next good one after damage. */
#pragma once

#include "event/source.h"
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

/*
 * The fast path: takes a run of samples that leave no doubt, at most `most` and of those that lie
 * in `most_bytes`. Returns how many, and raises `*latest` to their times.
 */
size_t split_samples(const struct event_table *events, struct feed *feed, struct record_ref *refs,
		     size_t most, size_t most_bytes, uint64_t *latest);

/* For ordering: 0 if unknown. */
static inline uint64_t load_time(const uint8_t *at, bool big_endian)
{
	uint64_t time = load_u64(at, big_endian);

	return time == TIME_UNKNOWN ? 0 : time;
}
