/* This machine's clocks. The monotonic one is for time-outs and progress. */
#pragma once

#include <sys/time.h>
#include <time.h>

#include "base/common.h"

static inline uint64_t timespec_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_SEC + (uint64_t)time.tv_nsec;
}

static inline uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * NS_PER_SEC + (uint64_t)time.tv_usec * NS_PER_US;
}

static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now = {0};

	clock_gettime(clock, &now);
	return timespec_ns(now);
}

static inline uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

/* A time that is past, on another clock: at least 0, and at most now. */
static inline uint64_t clock_convert(uint64_t time, clockid_t from, clockid_t to)
{
	uint64_t ago = clock_read_ns(from), now = clock_read_ns(to);

	ago -= MIN(time, ago);
	return now - MIN(ago, now);
}
