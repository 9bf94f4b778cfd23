/* What hardware trace adds to a sample: the kind of a branch, and what an operation met. */
#pragma once

#include "base/buf.h"

/* The values are those of perf's sample flags. */
enum flow_flag {
	FLOW_BRANCH = 1 << 0,
	FLOW_CALL = 1 << 1,
	FLOW_RETURN = 1 << 2,
	FLOW_CONDITIONAL = 1 << 3,
	FLOW_SYSTEM_CALL = 1 << 4,
	FLOW_ASYNC = 1 << 5,
	FLOW_INTERRUPT = 1 << 6,
	FLOW_ABORT = 1 << 7,
	FLOW_TRACE_BEGIN = 1 << 8,
	FLOW_TRACE_END = 1 << 9,
};

/* As perf words it: "call", "jcc", "tr end  return". "" without FLOW_BRANCH. */
void flow_flags_put(struct buf *out, uint32_t flags);

/* The values are those of Arm SPE's events packet. */
enum operation_event {
	OPERATION_L1D_ACCESS = 1 << 2,
	OPERATION_L1D_REFILL = 1 << 3,
	OPERATION_TLB_ACCESS = 1 << 4,
	OPERATION_TLB_WALK = 1 << 5,
	OPERATION_MISPREDICTED = 1 << 7,
	OPERATION_LLC_ACCESS = 1 << 8,
	OPERATION_LLC_MISS = 1 << 9,
	OPERATION_REMOTE_ACCESS = 1 << 10,
};

/* Such as "RETIRED L1D-ACCESS". A bit without a name is "BIT12". */
void operation_events_put(struct buf *out, uint32_t events, char separator);
