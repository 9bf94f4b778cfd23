#include "record/perf/aux_ring.h"
#include "unit.h"

enum { SIZE = 4096 };

/* A ring whose byte at each place in the stream is known. */
struct hardware {
	struct perf_event_mmap_page page;
	uint8_t data[SIZE];
	uint64_t written;
};

static uint8_t byte_at(uint64_t position)
{
	return (uint8_t)(position % 251 + 1);
}

static void produce(struct hardware *hardware, size_t count, bool head_wraps)
{
	for (; count--; hardware->written++)
		hardware->data[hardware->written % SIZE] = byte_at(hardware->written);
	hardware->page.aux_head = head_wraps ? hardware->written % SIZE : hardware->written;
}

static void assert_latest(const struct hardware *hardware, struct buf *taken, size_t size)
{
	assert_int_equal(taken->size, size);
	for (size_t i = 0; i < size; i++)
		assert_int_equal((uint8_t)taken->data[i], byte_at(hardware->written - size + i));
	taken->size = 0;
}

UNIT_TEST(draining_joins_what_wraps_and_frees_its_room)
{
	struct hardware hardware = {0};
	struct aux_ring ring = {.control = &hardware.page, .data = hardware.data, .size = SIZE};
	SCOPED_BUF taken = {0};

	for (size_t size = 0; size <= SIZE; size += 512) {
		produce(&hardware, size, false);
		assert_int_equal(aux_ring_drain(&ring, &taken), hardware.written - size);
		assert_latest(&hardware, &taken, size);
		assert_int_equal(hardware.page.aux_tail, hardware.written);
	}
}

UNIT_TEST(a_snapshot_has_what_is_new_up_to_one_lap)
{
	struct hardware hardware = {0};
	struct aux_ring ring = {.control = &hardware.page, .data = hardware.data, .size = SIZE};
	SCOPED_BUF taken = {0};

	produce(&hardware, 10000, false);
	assert_int_equal(aux_ring_snapshot(&ring, false, &taken), 10000 - SIZE);
	assert_latest(&hardware, &taken, SIZE);
	produce(&hardware, 100, false);
	assert_int_equal(aux_ring_snapshot(&ring, false, &taken), 10000);
	assert_latest(&hardware, &taken, 100);
}

UNIT_TEST(with_a_wrapping_head_a_snapshot_is_all_that_was_written)
{
	struct hardware hardware = {0};
	struct aux_ring ring = {.control = &hardware.page, .data = hardware.data, .size = SIZE};
	SCOPED_BUF taken = {0};

	produce(&hardware, 1000, true);
	assert_int_equal(aux_ring_snapshot(&ring, true, &taken), 0);
	assert_latest(&hardware, &taken, 1000);
	produce(&hardware, 2 * SIZE + 500, true);
	assert_int_equal(aux_ring_snapshot(&ring, true, &taken), 1000);
	assert_latest(&hardware, &taken, SIZE);
}
