#include "source/order.h"
#include "unit.h"

enum { RINGS = 5, ROUNDS = 200, PER_ROUND = 40 };

static uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005 + 1442695040888963407;
	return *state >> 40;
}

/* `record` counts arrivals, so equal times must come out with it rising. */
static size_t pop_in_order(struct order *order, uint64_t limit, struct record_ref *last)
{
	size_t count = 0;

	order_admit(order);
	for (struct record_ref ref; order_pop(order, limit, &ref); count++) {
		assert_in_range(ref.time, last->time, limit);
		assert_true(ref.time > last->time ||
			    (uintptr_t)ref.record > (uintptr_t)last->record);
		*last = ref;
	}
	return count;
}

UNIT_TEST(rings_merge_stably_and_whole)
{
	struct order order = {0};
	struct record_ref last = {0};
	uint64_t times[RINGS] = {0}, seed = 1;
	uintptr_t arrivals = 0;
	size_t popped = 0;

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t settled = UINT64_MAX;

		for (int ring = 0; ring < RINGS; ring++) {
			for (uint64_t n = next_random(&seed) % PER_ROUND; n; n--) {
				times[ring] += next_random(&seed) % 3;
				vec_push(&order.refs,
					 (struct record_ref){times[ring],
							     .record = (const void *)++arrivals});
			}
			settled = MIN(settled, times[ring]);
		}
		popped += pop_in_order(&order, settled, &last);
	}
	assert_true(order.refs.count < arrivals / 2);
	popped += pop_in_order(&order, UINT64_MAX, &last);
	assert_int_equal(popped, arrivals);
	order_free(&order);
}
