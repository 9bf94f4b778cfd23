#include "record/perf/ring.h"

#include <string.h>
#include <sys/mman.h>

#include "base/alloc.h"
#include "record/host/host.h"

bool ring_map(struct ring *ring, int fd, size_t size)
{
	size_t page = host_page_size();
	void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED)
		return false;
	*ring = (struct ring){.control = memory, .data = (uint8_t *)memory + page, .size = size};
	return true;
}

void ring_unmap(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, host_page_size() + ring->size);
	free(ring->wrapped);
	*ring = (struct ring){0};
}

static struct bytes record_at(struct ring *ring, uint64_t position)
{
	size_t start = position & (ring->size - 1), before_end = ring->size - start;
	struct perf_event_header header;

	/* Records are aligned to eight bytes, so a header never wraps. */
	memcpy(&header, ring->data + start, sizeof(header));
	if (header.size <= before_end)
		return bytes_of(ring->data + start, header.size);
	if (!ring->wrapped)
		ring->wrapped = xmalloc(UINT16_MAX);
	memcpy(ring->wrapped, ring->data + start, before_end);
	memcpy(ring->wrapped + before_end, ring->data, header.size - before_end);
	return bytes_of(ring->wrapped, header.size);
}

size_t ring_waiting_bytes(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) -
	       ring->control->data_tail;
}

void ring_drain(struct ring *ring, ring_record_fn *take, void *context)
{
	uint64_t tail = ring->control->data_tail, head = tail + ring_waiting_bytes(ring);

	while (tail != head) {
		struct bytes record = record_at(ring, tail);

		if (record.size >= sizeof(struct perf_event_header) && record.size <= head - tail) {
			ring->largest_record = MAX(ring->largest_record, record.size);
			take(context, record);
			tail += record.size;
		} else {
			tail = head;
		}
		__atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
	}
}
