/*
 * A flight recorder: the latest records in bounded memory. They are kept in segments, each with
 * the snapshot at its start and the names that it uses, so that the oldest can be dropped whole.
 */
#pragma once

#include "perfdata/writer.h"

/* The samples in some run of records. All zeroes is none. */
struct sample_tally {
	uint64_t count, first_time, last_time;
};

static inline void sample_tally_add(struct sample_tally *tally, struct sample_tally later)
{
	if (!tally->count)
		tally->first_time = later.first_time;
	if (later.count)
		tally->last_time = later.last_time;
	tally->count += later.count;
}

struct segment {
	struct buf snapshot, records;
	struct sample_tally samples;
};

/* Set `budget` and zero the rest. */
struct flight {
	uint64_t budget;
	VEC(struct segment *) segments; /* oldest first */
	struct writer *writer;          /* of the last one's records */
};

/* Ends the last segment, and drops the oldest for room. The caller writes the snapshot. */
struct segment *flight_begin_segment(struct flight *flight);

bool flight_segment_is_full(const struct flight *flight);

/* Puts all that is kept, and keeps it. */
struct sample_tally flight_dump(struct flight *flight, struct writer *to);

void flight_free(struct flight *flight);
