/* How much of an event something stands for. Shares are always of the period. */
#pragma once

#include "base/common.h"

/* Unsampled time has a period and no samples. */
struct weight {
	uint64_t samples, period;
};

static inline void weight_add(struct weight *to, struct weight more)
{
	to->samples += more.samples;
	to->period += more.period;
}

static inline bool weight_is_zero(struct weight weight)
{
	return !weight.samples && !weight.period;
}

static inline double weight_percent(struct weight part, struct weight whole)
{
	return whole.period ? 100.0 * (double)part.period / (double)whole.period : 0;
}
