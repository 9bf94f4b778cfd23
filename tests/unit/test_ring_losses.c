#include <sys/mman.h>
#include <unistd.h>

#include "record/perf/ring_losses.h"
#include "unit.h"

enum { SIZE = 4096, RECORD = 64, CAPACITY = SIZE / RECORD, ID = 7 };

struct record {
	struct perf_event_header header;
	uint64_t lost;
	uint8_t rest[RECORD - 16];
};

/* A kernel with one ring and one counter, and the recorder that drains it. */
static struct rig {
	struct perf_event_mmap_page pages[RING_KIND_COUNT];
	struct record data[CAPACITY];
	uint64_t events, untold, counted;

	struct event_list list;
	struct counter_set counters;
	struct ring_set rings;
	struct ring_losses losses;
	uint64_t samples, lost_records, lost_samples;

	/* The recorder is kept from running at this record of a pass, while `burst` events come. */
	size_t stall_at, burst, taken;
} rig;

static struct ring *ring_of(void)
{
	return &rig.rings.cpus.items[0].rings[RING_SAMPLES];
}

static struct ring_account *account_of(void)
{
	return ring_losses_account(&rig.losses, 0, RING_SAMPLES);
}

static void put(uint32_t type, uint64_t lost)
{
	struct perf_event_mmap_page *page = &rig.pages[RING_SAMPLES];

	rig.data[page->data_head / RECORD % CAPACITY] =
		(struct record){.header = {.type = type, .size = RECORD}, .lost = lost};
	page->data_head += RECORD;
}

static void fire(size_t count)
{
	for (rig.events += count; count--;) {
		if (ring_waiting_bytes(ring_of()) / RECORD + (rig.untold ? 2 : 1) >= CAPACITY) {
			rig.untold++;
			rig.counted++;
			continue;
		}
		if (rig.untold)
			put(PERF_RECORD_LOST, rig.untold);
		rig.untold = 0;
		put(PERF_RECORD_SAMPLE, 0);
	}
}

static void take(void *context, struct bytes bytes)
{
	struct record record;

	if (rig.taken++ == rig.stall_at)
		fire(rig.burst);
	memcpy(&record, bytes.data, sizeof(record));
	rig.lost_records += ring_account_take(account_of(), ring_of(), record.lost);
	rig.samples += record.header.type == PERF_RECORD_SAMPLE;
}

static void pass(size_t stall_at, size_t burst)
{
	const uint64_t values[] = {rig.events, ID, rig.counted};
	int fd = rig.counters.counters.items[0].fd;
	struct ring_loss loss;

	assert_int_equal(pwrite(fd, values, sizeof(values), 0), sizeof(values));
	assert_int_equal(lseek(fd, 0, SEEK_SET), 0);
	rig.stall_at = stall_at;
	rig.burst = burst;
	rig.taken = 0;
	ring_losses_read(&rig.losses, LOSSES_LAST);
	ring_drain(ring_of(), take, NULL);
	if (ring_account_settle(account_of(), ring_of(), &loss))
		*(loss.ring_was_full ? &rig.lost_records : &rig.lost_samples) += loss.count;
}

static int set_up(void **state)
{
	rig = (struct rig){0};
	struct cpu_rings *cpu = vec_slot(&rig.rings.cpus, 0);

	for (enum ring_kind kind = 0; kind < RING_KIND_COUNT; kind++)
		cpu->rings[kind] = (struct ring){
			.control = &rig.pages[kind], .data = (uint8_t *)rig.data, .size = SIZE};
	vec_slot(&rig.list.specs, 0)->attr.read_format = PERF_FORMAT_ID | PERF_FORMAT_LOST;
	(void)vec_slot(&rig.list.specs, 1); /* the side band's */
	vec_push(&rig.counters.counters,
		 ((struct counter){.fd = memfd_create("counter", 0), .id = ID}));
	rig.losses = (struct ring_losses){&rig.list, &rig.counters, .rings = &rig.rings};
	return 0;
}

static int tear_down(void **state)
{
	close(rig.counters.counters.items[0].fd);
	ring_losses_free(&rig.losses);
	vec_free(&rig.counters.counters);
	vec_free(&rig.list.specs);
	vec_free(&rig.rings.cpus);
	return 0;
}

static void assert_all_told(uint64_t not_taken)
{
	pass(0, 0);
	assert_int_equal(rig.lost_samples, not_taken);
	assert_int_equal(rig.samples + rig.lost_records, rig.events);
}

FIXTURE_TEST(a_ring_that_overflows_while_it_is_drained_tells_once)
{
	for (size_t waiting = 1; waiting < CAPACITY; waiting++)
		for (size_t stall_at = 0; stall_at < waiting; stall_at++)
			for (size_t next_burst = 0; next_burst < 2; next_burst++) {
				fire(waiting);
				pass(stall_at, 1000);
				pass(0, next_burst);
				fire(1);
				assert_all_told(0);
			}
}

FIXTURE_TEST(a_record_that_the_loss_interrupted_may_come_first)
{
	fire(1000);
	pass(0, 0);
	rig.events++;
	put(PERF_RECORD_SAMPLE, 0);
	fire(1);
	assert_all_told(0);
}

FIXTURE_TEST(samples_that_were_not_taken_hide_no_later_overflow)
{
	fire(3);
	rig.counted += 500;
	assert_all_told(500);
	fire(100);
	pass(10, 1);
	assert_all_told(500);
}

FIXTURE_TEST(those_of_a_faster_twin_are_no_gap_unless_the_ring_was_full)
{
	rig.counters.counters.items[0].twin = TWIN_FASTER;
	rig.list.specs.items[0].is_accounted = true;
	fire(3);
	rig.counted += 5;
	assert_all_told(0);
	fire(1000);
	assert_all_told(0);
	assert_true(rig.lost_records > 0);
}
