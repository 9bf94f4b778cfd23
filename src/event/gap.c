#include "event/gap.h"

const char *gap_cause_name(enum gap_cause cause)
{
	static const char *const names[GAP_CAUSE_COUNT] = {
		[GAP_LOST_RECORDS] = "lost_records", [GAP_LOST_SAMPLES] = "lost_samples",
		[GAP_THROTTLED] = "throttled",       [GAP_AUX_TRUNCATED] = "aux_truncated",
		[GAP_AUX_PARTIAL] = "aux_partial",   [GAP_AUX_COLLISION] = "aux_collision",
		[GAP_AUX_MISSING] = "aux_missing",   [GAP_TRACE_OVERFLOW] = "trace_overflow",
		[GAP_DECODE_ERROR] = "decode_error", [GAP_MISSING_CODE] = "missing_code",
		[GAP_DAMAGED] = "damaged",           [GAP_UNRECORDED_CPU] = "unrecorded_cpu",
	};

	return names[cause];
}

const char *gap_amount_unit(enum gap_cause cause)
{
	if (cause == GAP_LOST_RECORDS)
		return "records";
	return cause == GAP_LOST_SAMPLES || cause == GAP_THROTTLED || cause == GAP_UNRECORDED_CPU
		       ? "samples"
		       : "bytes";
}
