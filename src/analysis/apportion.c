#include "analysis/apportion.h"

enum { MOST_MOVED_PERCENT = 1 };

/* Rounding the running sum hands each remainder on to the next value. */
struct dealer {
	__uint128_t whole, seen;
	uint64_t total, dealt;
};

static uint64_t deal(struct dealer *dealer, uint64_t value)
{
	uint64_t before = dealer->dealt;

	dealer->seen += value;
	if (dealer->whole)
		dealer->dealt = (uint64_t)((dealer->seen * dealer->total + dealer->whole / 2) /
					   dealer->whole);
	return dealer->dealt - before;
}

void apportion(uint64_t *values, size_t count, uint64_t total)
{
	struct dealer shares = {.total = total};
	size_t zeros = 0;

	for (size_t i = 0; i < count; i++)
		shares.whole += values[i];
	for (size_t i = 0; i < count; i++) {
		values[i] = deal(&shares, values[i]);
		zeros += !values[i];
	}
	if (!shares.whole || count > total || zeros > total / 100 * MOST_MOVED_PERCENT)
		return;
	/* Each gives by what it has above one. */
	struct dealer debt = {.whole = total - (count - zeros), .total = zeros};

	for (size_t i = 0; i < count; i++)
		values[i] = values[i] ? values[i] - deal(&debt, values[i] - 1) : 1;
}
