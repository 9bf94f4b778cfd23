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

/* `*wrapped` is room to join one that wraps round the end. */
static struct bytes record_at(const struct ring *ring, uint64_t position, uint8_t **wrapped)
{
	size_t start = position & (ring->size - 1), before_end = ring->size - start;
	struct perf_event_header header;

	/* Records are aligned to eight bytes, so a header never wraps. */
	memcpy(&header, ring->data + start, sizeof(header));
	if (header.size <= before_end)
		return bytes_of(ring->data + start, header.size);
	if (!*wrapped)
		*wrapped = xmalloc(UINT16_MAX);
	memcpy(*wrapped, ring->data + start, before_end);
	memcpy(*wrapped + before_end, ring->data, MIN(header.size - before_end, ring->size));
	return bytes_of(*wrapped, header.size);
}

static uint64_t head_of(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

size_t ring_waiting_bytes(const struct ring *ring)
{
	uint64_t tail = __atomic_load_n(&ring->control->data_tail, __ATOMIC_RELAXED);

	return head_of(ring) - tail;
}

static bool is_whole(struct bytes record, uint64_t room)
{
	return record.size >= sizeof(struct perf_event_header) && record.size <= room;
}

void ring_drain(struct ring *ring, ring_record_fn *take, void *context)
{
	uint64_t tail = ring->control->data_tail, head = tail + ring_waiting_bytes(ring);

	while (tail != head) {
		struct bytes record = record_at(ring, tail, &ring->wrapped);

		if (is_whole(record, head - tail)) {
			ring->largest_record = MAX(ring->largest_record, record.size);
			take(context, record);
			tail += record.size;
		} else {
			tail = head;
		}
		__atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
	}
}

bool ring_glance(struct ring_glance *glance, ring_record_fn *take, void *context)
{
	const struct ring *ring = glance->ring;
	uint64_t start = glance->position, head = head_of(ring);

	glance->position = head;
	for (uint64_t at = start; at != head;) {
		if (head - at > ring->size)
			return false;
		struct bytes record = record_at(ring, at, &glance->wrapped);

		if (!is_whole(record, head - at))
			return false;
		take(context, record);
		at += record.size;
	}
	return head_of(ring) - start <= ring->size;
}

bool ring_glance_is_current(const struct ring_glance *glance)
{
	return head_of(glance->ring) == glance->position;
}

void ring_glance_free(struct ring_glance *glance)
{
	free(glance->wrapped);
}
