#include "analysis/spans/distribution.h"

#include <string.h>

/* A radix sort, so that ten times the values take ten times as long. */
static void sort_values(uint64_t *values, size_t count)
{
	SCOPED_FREE uint64_t *spare = xreallocarray(NULL, count, sizeof(*spare));
	uint64_t *from = values, *to = spare, bits = 0;

	for (size_t i = 0; i < count; i++)
		bits |= values[i];
	for (unsigned shift = 0; shift < 64 && bits >> shift; shift += 8) {
		size_t starts[257] = {0};
		uint64_t *sorted = to;

		for (size_t i = 0; i < count; i++)
			starts[(from[i] >> shift & 0xff) + 1]++;
		for (size_t digit = 1; digit < COUNT_OF(starts); digit++)
			starts[digit] += starts[digit - 1];
		for (size_t i = 0; i < count; i++)
			to[starts[from[i] >> shift & 0xff]++] = from[i];
		to = from;
		from = sorted;
	}
	if (from != values)
		memcpy(values, from, count * sizeof(*values));
}

static uint64_t at_rank(const struct distribution *distribution, size_t thousandths)
{
	return distribution->values.items[(distribution->values.count * thousandths - 1) / 1000];
}

struct figures distribution_figures(struct distribution *distribution)
{
	size_t count = distribution->values.count;

	if (!count)
		return (struct figures){0};
	if (distribution->sorted_count != count)
		sort_values(distribution->values.items, count);
	distribution->sorted_count = count;
	return (struct figures){
		.count = count,
		.total = distribution->total,
		.min = distribution->values.items[0],
		.average = distribution->total / count,
		.max = at_rank(distribution, 1000),
		.p50 = at_rank(distribution, 500),
		.p90 = at_rank(distribution, 900),
		.p99 = at_rank(distribution, 990),
		.p999 = at_rank(distribution, 999),
	};
}

struct log_histogram distribution_histogram(const struct distribution *distribution)
{
	struct log_histogram histogram = {.first = COUNT_OF(histogram.counts)};

	vec_each(value, &distribution->values) {
		uint64_t microseconds = *value / NS_PER_US;
		size_t bucket = microseconds ? 64 - (size_t)__builtin_clzll(microseconds) : 0;

		histogram.counts[bucket]++;
		histogram.highest = MAX(histogram.highest, histogram.counts[bucket]);
		histogram.first = MIN(histogram.first, bucket);
		histogram.end = MAX(histogram.end, bucket + 1);
	}
	return histogram;
}
