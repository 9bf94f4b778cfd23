/* The trace hardware's buffer. It hangs on a ring of records, whose page controls it. */
#pragma once

#include "base/buf.h"
#include "record/perf/ring.h"

struct aux_ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;       /* a power of two */
	uint64_t position; /* in the stream: the trace before it has been taken */
	uint64_t last_head;
};

/*
 * `fd` is a trace event that writes to `records`. For snapshots the hardware overwrites what has
 * not been read. False with errno set.
 */
bool aux_ring_map(struct aux_ring *ring, const struct ring *records, int fd, size_t size,
		  bool for_snapshots);
void aux_ring_unmap(struct aux_ring *ring);

/* These append the trace that is new, and return its offset in the stream. */
uint64_t aux_ring_drain(struct aux_ring *ring, struct buf *out);

/* The hardware must be stopped. Some drivers count the head up for ever, and some wrap it. */
uint64_t aux_ring_snapshot(struct aux_ring *ring, bool head_wraps, struct buf *out);
