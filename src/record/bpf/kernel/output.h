/* Records go through a bpf-output event on each CPU, which adds the kernel's part of a sample. */
#pragma once

#include "record/bpf/kernel/types.h"

enum { ERROR_NO_SPACE = -28 };

struct output_events {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, uint32_t);
	__type(value, uint32_t);
};

struct output_events outputs SEC(".maps") __weak;
struct output_events copying_outputs SEC(".maps") __weak;

/* Whether the record is in the ring, or else counted there as lost. */
static inline bool output_to(struct output_events *events, void *context, void *record,
			     uint64_t size)
{
	long result = bpf_perf_event_output(context, events, BPF_F_CURRENT_CPU, record, size);

	return result == 0 || result == ERROR_NO_SPACE;
}

static inline bool output(void *context, void *record, uint64_t size)
{
	return output_to(&outputs, context, record, size);
}

/* The kernel adds the user's registers and a copy of the stack; see walk_leaves_to_copy(). */
static inline bool output_with_copy(void *context, void *record, uint64_t size)
{
	return output_to(&copying_outputs, context, record, size);
}
