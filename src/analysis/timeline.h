/*
 * Every sample with its time, thread by thread, and the gaps. Samples are packed into a few bytes
 * each, and all but a track's latest wait in a scratch file. Times count from the start of their
 * own recording, since two machines share no clock.
 */
#pragma once

#include "base/cursor.h"
#include "run/session.h"

/* One thread under one name, and one kind of event. It has no padding. */
struct track_key {
	uint32_t stream, kind;
	int32_t pid, tid;
	uint32_t comm, process_comm; /* ids in session.names */
};

struct track_key track_key_of(const struct resolved_event *resolved);

struct track_sample {
	uint64_t time, period;
	uint32_t stack;
};

enum { TRACK_BLOCK_BYTES = 8184 };

/* A track's blocks form a list in the file, so memory holds no index of them. */
struct track_block {
	uint32_t next, size;
	uint8_t packed[TRACK_BLOCK_BYTES];
};

struct track {
	struct track_key key;
	uint64_t count;
	struct track_sample last;
	uint32_t first_block, next_block; /* that one is set aside; both are 0 until there is one */
	struct buf packed;                /* what follows the blocks */
};

struct timeline_gap {
	uint32_t stream;
	uint64_t time;
	const char *text;
};

/* All zeroes is empty. */
struct timeline {
	VEC(struct track) tracks; /* in order of their first samples */
	VEC(struct timeline_gap) gaps;
	uint64_t duration;

	struct timeline_clock {
		uint32_t stream;
		bool started;
		uint64_t start, now;
		uint64_t untimed; /* samples without a time, in all recordings */
	} clock;
	struct intern track_keys, texts;
	uint32_t latest_track;
	uint32_t blocks; /* `fd` is open unless this is 0 */
	int fd;
	bool is_file_full; /* then samples stay in memory after all */
};

/* Samples and gaps, but for perf's closing totals of lost samples, which are of no one moment. */
bool timeline_shows(const struct event *event);

/*
 * The time of a sample or a gap. One without a time follows the latest that had one; time never
 * runs backwards. All zeroes is a new clock.
 */
uint64_t timeline_clock_read(struct timeline_clock *clock, const struct resolved_event *resolved);

/* Appends a sentence for each way in which these times are not the recorded ones. */
void timeline_clock_describe(const struct timeline_clock *clock, const struct session *session,
			     string_list *notes);

/* Such as "lost_records: 12 records on CPU 3". */
void timeline_put_gap(struct buf *out, const struct session *session,
		      const struct resolved_event *resolved);

/* What tells a recording from the session's others: its host, or else its file. NULL if alone. */
const char *timeline_stream_name(const struct session *session, uint32_t stream);

/* Takes any event, and keeps samples and gaps. */
void timeline_add(struct timeline *timeline, const struct session *session,
		  const struct resolved_event *resolved);

void timeline_free(struct timeline *timeline);

/* Set the first two, and zero the rest. */
struct track_reader {
	const struct timeline *timeline;
	const struct track *track;
	struct track_sample sample;
	uint64_t count;
	struct cursor cursor;
	struct track_block block;
};

/* Moves `sample` to the next one. False at the end. */
bool track_reader_next(struct track_reader *reader);
