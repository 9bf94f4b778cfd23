/* Something that the recording should hold and does not. */
#pragma once

#include "base/common.h"

enum gap_cause {
	GAP_LOST_RECORDS,
	GAP_LOST_SAMPLES,
	GAP_THROTTLED,
	GAP_AUX_TRUNCATED,
	GAP_AUX_PARTIAL,
	GAP_AUX_COLLISION,
	GAP_AUX_MISSING,
	GAP_TRACE_OVERFLOW,
	GAP_DECODE_ERROR,
	GAP_MISSING_CODE,
	GAP_DAMAGED,
	GAP_UNRECORDED_CPU,
	GAP_CAUSE_COUNT,
};

/* Its event gives the time, CPU and thread. */
struct gap {
	enum gap_cause cause;
	bool certain; /* or only possible */
	bool has_offset;
	uint64_t offset;    /* in the file for damage, in the AUX stream for trace */
	uint64_t amount;    /* records, samples or bytes, by cause; 0 when unknown */
	const char *detail; /* a few plain words that last as long as the event, or NULL */
};

/* The name in machine-readable output, such as "lost_records". */
const char *gap_cause_name(enum gap_cause cause);

/* What `amount` counts, in the plural. */
const char *gap_amount_unit(enum gap_cause cause);
