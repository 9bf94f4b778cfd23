/* Turns a ring buffer's time stamps into nanoseconds, as a trace.dat's options ask. */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

/* How a guest's clock stood to its host's at one moment. */
struct clock_correction {
	uint64_t time, scale, scale_shift;
	int64_t offset;
};

typedef VEC(struct clock_correction) clock_corrections;

/* All zeroes changes nothing. */
struct trace_clock {
	VEC(clock_corrections) by_cpu;
	bool interpolates;
	uint32_t multiplier, shift; /* from cycles to nanoseconds; no multiplier if not needed */
	uint64_t offset;
};

/* Reads the TIME_SHIFT option. */
void trace_clock_read_corrections(struct trace_clock *clock, struct cursor *option);

uint64_t trace_clock_convert(const struct trace_clock *clock, int32_t cpu, uint64_t stamp);

static inline bool trace_clock_is_plain(const struct trace_clock *clock)
{
	return !clock->by_cpu.count && !clock->multiplier && !clock->offset;
}

/* Whether the stamps of the kernel's clock of that name are nanoseconds once converted. */
bool trace_clock_gives_ns(const struct trace_clock *clock, const char *name);

void trace_clock_free(struct trace_clock *clock);
