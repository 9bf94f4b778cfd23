/* The buffer through which the kernel hands over an event's records. */
#pragma once

#include <linux/perf_event.h>

#include "base/common.h"

struct ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;      /* of `data`: a power of two */
	uint8_t *wrapped; /* room to join a record that wraps round the end */
	size_t largest_record;
};

/* Maps `size` bytes, a power of two and whole pages. False with errno set. */
bool ring_map(struct ring *ring, int fd, size_t size);
void ring_unmap(struct ring *ring);

size_t ring_waiting_bytes(const struct ring *ring);

/* `record` starts with its header and lasts for the call. */
typedef void ring_record_fn(void *context, struct bytes record);

/* Passes on each record that is there now, and gives its room back to the kernel. */
void ring_drain(struct ring *ring, ring_record_fn *take, void *context);

/* For a second reader, on the ring's own CPU, for whom the kernel keeps nothing. Set `ring`. */
struct ring_glance {
	const struct ring *ring;
	uint64_t position;
	uint8_t *wrapped;
};

/* Passes on the records that have come since. False if they may have been overwritten meanwhile. */
bool ring_glance(struct ring_glance *glance, ring_record_fn *take, void *context);

/* Whether none has come since. */
bool ring_glance_is_current(const struct ring_glance *glance);

void ring_glance_free(struct ring_glance *glance);
