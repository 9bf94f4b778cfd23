#include "tracedat/clock.h"

static int compare_corrections(const void *a, const void *b)
{
	const struct clock_correction *first = a, *second = b;

	return COMPARE(first->time, second->time);
}

static clock_corrections read_cpu(struct cursor *option)
{
	uint64_t array_size = 8 * (uint64_t)cursor_u32(option);
	struct cursor times = cursor_take(option, array_size);
	struct cursor offsets = cursor_take(option, array_size);
	struct cursor scales = cursor_take(option, array_size);
	clock_corrections corrections = {0};

	while (cursor_left(&scales))
		vec_push(&corrections, (struct clock_correction){
					       .time = cursor_u64(&times),
					       .offset = (int64_t)cursor_u64(&offsets),
					       .scale = cursor_u64(&scales),
				       });
	return corrections;
}

void trace_clock_read_corrections(struct trace_clock *clock, struct cursor *option)
{
	cursor_skip(option, 8); /* the id of the host's trace */
	clock->interpolates = cursor_u32(option) & 1;
	for (uint32_t left = cursor_u32(option); left && !option->failed; left--)
		vec_push(&clock->by_cpu, read_cpu(option));
	vec_each(corrections, &clock->by_cpu) {
		/* Older files end before the shifts. */
		vec_each(correction, corrections)
			if (cursor_left(option))
				correction->scale_shift = cursor_u64(option) & 63;
		vec_sort(corrections, compare_corrections);
	}
}

/* The last correction up to `stamp` that another follows, or else the first. */
static const struct clock_correction *find_interval(const clock_corrections *corrections,
						    uint64_t stamp)
{
	const struct clock_correction *items = corrections->items;

	return &items[COUNT_LEADING(i, MAX(corrections->count, 2) - 2, items[i + 1].time <= stamp)];
}

static uint64_t to_host_time(const clock_corrections *corrections, bool interpolates,
			     uint64_t stamp)
{
	if (corrections->count < 2)
		return corrections->count ? stamp + (uint64_t)corrections->items[0].offset : stamp;

	const struct clock_correction *from = find_interval(corrections, stamp), *to = from + 1;
	__int128_t length = to->time - from->time, offset = from->offset;

	if (interpolates && length) {
		int64_t drift = (int64_t)((uint64_t)to->offset - (uint64_t)from->offset);

		offset += ((__int128_t)(int64_t)(stamp - from->time) * drift + length / 2) / length;
	}
	return (uint64_t)((__uint128_t)stamp * from->scale >> from->scale_shift) + (uint64_t)offset;
}

uint64_t trace_clock_convert(const struct trace_clock *clock, int32_t cpu, uint64_t stamp)
{
	if ((size_t)cpu < clock->by_cpu.count)
		stamp = to_host_time(&clock->by_cpu.items[cpu], clock->interpolates, stamp);
	if (clock->multiplier)
		stamp = (uint64_t)((__uint128_t)stamp * clock->multiplier >> (clock->shift & 63));
	return stamp + clock->offset;
}

bool trace_clock_gives_ns(const struct trace_clock *clock, const char *name)
{
	/* A file that names no clock is older than the choice, or has the default. */
	return MATCHES_ANY(streq, name, "", "local", "global", "perf", "mono", "mono_raw", "boot",
			   "tai") ||
	       clock->multiplier;
}

void trace_clock_free(struct trace_clock *clock)
{
	vec_each(corrections, &clock->by_cpu)
		vec_free(corrections);
	vec_free(&clock->by_cpu);
}
