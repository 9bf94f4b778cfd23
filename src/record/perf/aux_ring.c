#include "record/perf/aux_ring.h"

#include <sys/mman.h>

#include "record/host/host.h"

enum { WRAP_PROBE_SIZE = 512 };

bool aux_ring_map(struct aux_ring *ring, const struct ring *records, int fd, size_t size,
		  bool for_snapshots)
{
	size_t offset = host_page_size() + records->size;

	records->control->aux_offset = offset;
	records->control->aux_size = size;
	void *memory = mmap(NULL, size, for_snapshots ? PROT_READ : PROT_READ | PROT_WRITE,
			    MAP_SHARED, fd, (off_t)offset);

	if (memory == MAP_FAILED)
		return false;
	*ring = (struct aux_ring){.control = records->control, .data = memory, .size = size};
	return true;
}

void aux_ring_unmap(struct aux_ring *ring)
{
	if (ring->data)
		munmap((void *)ring->data, ring->size);
	*ring = (struct aux_ring){0};
}

static uint64_t read_head(const struct aux_ring *ring)
{
	return __atomic_load_n(&ring->control->aux_head, __ATOMIC_ACQUIRE);
}

static void copy_before(const struct aux_ring *ring, uint64_t head, size_t size, struct buf *out)
{
	size_t start = (head - size) & (ring->size - 1), before_end = MIN(size, ring->size - start);

	buf_put(out, ring->data + start, before_end);
	buf_put(out, ring->data, size - before_end);
}

/* What is older than one lap is gone; the reader of the file finds that from the offsets. */
static uint64_t take_up_to(struct aux_ring *ring, uint64_t head, struct buf *out)
{
	size_t size = (size_t)MIN(head - ring->position, ring->size);

	copy_before(ring, head, size, out);
	ring->position = head;
	return head - size;
}

uint64_t aux_ring_drain(struct aux_ring *ring, struct buf *out)
{
	uint64_t offset = take_up_to(ring, read_head(ring), out);

	/* The copy must be complete before the hardware may write there again. */
	__atomic_store_n(&ring->control->aux_tail, ring->position, __ATOMIC_SEQ_CST);
	return offset;
}

/* The buffer starts as zeroes, so anything at its end shows that it has been filled once. */
static bool has_wrapped(const struct aux_ring *ring)
{
	for (size_t i = ring->size - WRAP_PROBE_SIZE; i < ring->size; i++)
		if (ring->data[i])
			return true;
	return false;
}

uint64_t aux_ring_snapshot(struct aux_ring *ring, bool head_wraps, struct buf *out)
{
	uint64_t head = read_head(ring), offset = ring->position;

	if (!head_wraps)
		return take_up_to(ring, head, out);
	/* Nothing tells how many laps went by. The reader leaves out what two snapshots share. */
	head &= ring->size - 1;
	size_t size = has_wrapped(ring) || head < ring->last_head ? ring->size : (size_t)head;

	copy_before(ring, head, size, out);
	ring->last_head = head;
	ring->position += ALIGN_UP(size, 8);
	return offset;
}
