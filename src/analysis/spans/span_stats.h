/* Statistics of finished spans. Every span is counted; only whole ones give times. */
#pragma once

#include "analysis/spans/span.h"

/* In all of these types, all zeroes is empty. */
struct span_tally {
	uint64_t count;
	uint64_t by_status[SPAN_STATUS_COUNT];
	VEC(uint64_t) times; /* every one, so that the figures are exact */
	uint64_t total;
	size_t sorted_count;
};

void span_tally_add(struct span_tally *tally, const struct span *span);

/* With a count of 0, the others are 0 and mean nothing. */
struct figures {
	uint64_t count, total, min, average, max;
	uint64_t p50, p90, p99, p999; /* by nearest rank, so each is a value that occurred */
};

struct figures span_tally_figures(struct span_tally *tally);

/* Bucket 0 is for values below 1 us; bucket N is from 2^(N-1) us to below 2^N us. */
struct log_histogram {
	uint64_t counts[64];
	size_t first, end; /* the buckets outside are empty */
	uint64_t highest;
};

struct log_histogram span_tally_histogram(const struct span_tally *tally);

static inline uint64_t log_histogram_floor(size_t bucket)
{
	return bucket ? NS_PER_US << (bucket - 1) : 0;
}

/* A tally for each name. */
struct span_groups {
	struct intern names;
	VEC(struct span_tally) tallies; /* by the name's id */
};

/* Returns the id of the group. */
uint32_t span_groups_add(struct span_groups *groups, const char *name, const struct span *span);

/* The ids in new memory, the largest total latency first. */
uint32_t *span_groups_rank(const struct span_groups *groups);
void span_groups_free(struct span_groups *groups);

/* The longest whole spans, longest first, as copies of the user's struct. */
struct span_ranking {
	VEC(struct span *) spans;
};

void span_ranking_add(struct span_ranking *ranking, size_t limit, const struct span *span,
		      size_t span_size);
void span_ranking_free(struct span_ranking *ranking);

struct span_point {
	uint64_t start, duration;
};

/* When the whole spans of one recording began. */
struct span_points {
	VEC(struct span_point) points;
};

/* By stream, since each recording has a clock of its own. */
typedef VEC(struct span_points) span_history;

void span_history_add(span_history *history, const struct span *span);
void span_history_free(span_history *history);

/* Equal slices of time, of a round length, with the spans that began in each. */
struct timeline {
	uint64_t start, step;
	size_t count;
	struct time_slice {
		uint64_t count, total, max;
	} slices[32];
};

struct timeline span_timeline(const struct span_points *points);

/* The machine's name, or the file's if that is unknown. */
const char *stream_host(const struct stream *stream);

/* Empties `name`, and puts the host first if there are several recordings. */
void start_with_host(struct buf *name, const struct session *session, uint32_t stream);

/* "comm-tid", after such a start. */
const char *span_task_name(const struct span *span, const struct session *session,
			   struct buf *name);
