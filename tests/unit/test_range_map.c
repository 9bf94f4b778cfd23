#include "machine/range_map.h"
#include "unit.h"

enum { ADDRESSES = 2000, COPIES = 6, STEPS = 40000, MANY = 200000 };

/* A map beside the plain truth: what was set last at each address. */
struct pair {
	range_map map;
	struct range at[ADDRESSES];
};

static char owners[2 * STEPS];

static void assert_agrees(const struct pair *pair)
{
	uint64_t address = 0;

	range_map_each(range, &pair->map) {
		assert_in_range(range->start, address, range->end - 1);
		for (; address < range->start; address++) {
			assert_null(pair->at[address].owner);
			assert_null(range_map_find(&pair->map, address));
		}
		for (; address < range->end; address++) {
			assert_ptr_equal(range_map_find(&pair->map, address), range);
			assert_ptr_equal(range->owner, pair->at[address].owner);
			assert_int_equal(range->bias, pair->at[address].bias);
		}
	}
	for (; address < ADDRESSES; address++)
		assert_null(pair->at[address].owner);
}

static void *to_second_half(void *context, void *owner)
{
	return (char *)owner + STEPS;
}

UNIT_TEST(copies_change_apart_and_move_once)
{
	static struct pair pairs[COPIES];
	struct map seen = {0};

	for (uint64_t step = 0; step < STEPS; step++) {
		uint64_t dice = hash_u64(step), start = hash_u64(dice) % ADDRESSES;
		struct pair *pair = &pairs[dice % COPIES], *other = &pairs[(dice >> 8) % COPIES];
		uint64_t size = (dice >> 16) % (step % 997 ? 5 : ADDRESSES);
		struct range range = {start, MIN(start + size, ADDRESSES), step,
				      step % 7 ? &owners[step] : NULL};

		if (step % 50 == 0 && other != pair) {
			range_map_free(&pair->map);
			*pair = *other;
			pair->map = range_map_copy(&other->map);
		}
		range_map_set(&pair->map, range);
		for (uint64_t address = range.start; address < range.end; address++)
			pair->at[address] = range;
		if (step % 40 == 0)
			assert_agrees(other);
	}
	for (struct pair *pair = pairs; pair < pairs + COPIES; pair++)
		range_map_move_owners(&pair->map, to_second_half, NULL, &seen);
	for (struct pair *pair = pairs; pair < pairs + COPIES; pair++) {
		for (struct range *range = pair->at; range < pair->at + ADDRESSES; range++)
			if (range->owner)
				range->owner = to_second_half(NULL, range->owner);
		assert_agrees(pair);
		range_map_free(&pair->map);
	}
	map_free(&seen);
}

static void *count_visit(void *context, void *owner)
{
	++*(size_t *)context;
	return owner;
}

/* A change copies no more than the leaves at its two ends. */
UNIT_TEST(a_changed_copy_shares_most_ranges)
{
	enum { FORKS = 1000, MOST_COPIED = 2 * 16 + 2 };
	range_map maps[1 + FORKS] = {0};
	struct map seen = {0};
	size_t stored = 0;

	for (uint64_t i = MANY; i; i--)
		range_map_set(&maps[0], (struct range){4 * i, 4 * i + 2, 0, owners});
	for (uint64_t i = 1; i <= FORKS; i++) {
		uint64_t start = hash_u64(i) % (4 * MANY);

		maps[i] = range_map_copy(&maps[0]);
		range_map_set(&maps[i], (struct range){start, start + i * i, 0, owners});
	}
	for (size_t i = 0; i <= FORKS; i++)
		range_map_move_owners(&maps[i], count_visit, &stored, &seen);
	assert_in_range(stored, MANY + FORKS, MANY + FORKS * MOST_COPIED);
	for (size_t i = 0; i <= FORKS; i++)
		range_map_free(&maps[i]);
	map_free(&seen);
}
