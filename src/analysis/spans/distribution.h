/* Exact statistics of a set of durations, at eight bytes each. All zeroes is empty. */
#pragma once

#include "base/vec.h"

struct distribution {
	VEC(uint64_t) values;
	uint64_t total;
	size_t sorted_count;
};

static inline void distribution_add(struct distribution *distribution, uint64_t value)
{
	vec_push(&distribution->values, value);
	distribution->total += MIN(value, ~distribution->total);
}

static inline void distribution_free(struct distribution *distribution)
{
	vec_free(&distribution->values);
}

/* With a count of 0, the others are 0 and mean nothing. */
struct figures {
	uint64_t count, total, min, average, max;
	uint64_t p50, p90, p99, p999; /* by nearest rank, so each is a value that occurred */
};

struct figures distribution_figures(struct distribution *distribution);

/* Bucket 0 is for values below 1 us; bucket N is from 2^(N-1) us to below 2^N us. */
struct log_histogram {
	uint64_t counts[64];
	size_t first, end; /* the buckets outside are empty */
	uint64_t highest;
};

struct log_histogram distribution_histogram(const struct distribution *distribution);

static inline uint64_t log_histogram_floor(size_t bucket)
{
	return bucket ? NS_PER_US << (bucket - 1) : 0;
}
