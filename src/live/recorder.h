/* Makes a recording: a perf.data of ordered, unwound events that carries its names. */
#pragma once

#include "live/loop.h"
#include "record/file/rotation.h"

struct recorder_options {
	struct capture_options capture;
	struct rotation_options rotation;
	uint64_t compact_bytes;
};

struct recorder_outcome {
	bool missed_cpu; /* one came online, and had no events at first */
	struct capture_outcome capture;
	struct rotation_outcome rotation;
	uint64_t throttles;
	uint64_t lost_samples; /* that the kernel or the hardware could not take */
	uint64_t samples_by_end[STACK_END_COUNT]; /* of those that were unwound while recording */
	uint32_t stack_bytes;                     /* the size of their stack copy */
	uint64_t samples_with_gaps;               /* in the frames of a language */
};

/* Blocks until the capture ends. After a failure, what was written is still readable. */
bool recorder_run(const struct recorder_options *options, struct event_list *events,
		  struct recorder_outcome *outcome, struct error *err);
