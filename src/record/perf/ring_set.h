/*
 * Two rings for each CPU: a large one for samples, and a small one for side-band records that
 * wakes its reader at once. A third may take context switches that are not stored. They belong to
 * idle events of our own, so they outlive any thread of the target, and their size is known before
 * the target's events are opened.
 */
#pragma once

#include "base/error.h"
#include "base/parse.h"
#include "record/perf/counters.h"
#include "record/perf/ring.h"

enum ring_kind {
	RING_SIDE_BAND,
	RING_SAMPLES,
	RING_KIND_COUNT,
};

struct cpu_rings {
	uint32_t cpu;
	int fds[RING_KIND_COUNT];
	struct ring rings[RING_KIND_COUNT];
	int switch_fd; /* or -1 */
	struct ring switches;
};

struct ring_set {
	VEC(struct cpu_rings) cpus;
	size_t sample_bytes; /* the size of each ring of samples */
};

struct ring_request {
	const number_list *cpus;
	const struct perf_event_attr *like; /* gives the clock */
	size_t sample_bytes;
	bool with_switches;
	bool may_shrink;                 /* to what the limits on locked memory allow */
	const number_list *sampled_cpus; /* if it has any, the others need only their side band */
};

/* How full a ring of samples may get before it is drained. */
static inline size_t ring_set_watermark(size_t ring_bytes)
{
	return ring_bytes / 8;
}

/* A refusal of the kernel to open any event at all comes back as the error's `system_error`. */
bool ring_set_open(struct ring_set *set, const struct ring_request *request, struct error *err);

/* Sends a counter's records to the ring that they belong in. False with errno set. */
bool ring_set_connect(const struct ring_set *set, const struct counter *counter,
		      enum ring_kind kind);

void ring_set_close(struct ring_set *set);
