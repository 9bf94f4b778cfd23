/* Records go through a bpf-output event on each CPU, which adds the kernel's part of a sample. */
#pragma once

#include "record/bpf/kernel/types.h"

enum { ERROR_NO_SPACE = -28 };

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__type(key, uint32_t);
	__type(value, uint32_t);
} outputs SEC(".maps") __weak;

/* Whether the record is in the ring, or else counted there as lost. */
static inline bool output(void *context, void *record, uint64_t size)
{
	long result = bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, record, size);

	return result == 0 || result == ERROR_NO_SPACE;
}
