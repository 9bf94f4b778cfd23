/* The body of perf's AUXTRACE_INFO record: a 32-bit type, padding, and 64-bit words by type. */
#pragma once

#include <stdint.h>

enum trace_type { TRACE_INTEL_PT = 1, TRACE_CORESIGHT = 3, TRACE_SPE = 4 };

enum pt_word {
	PT_PMU_TYPE,
	PT_TIME_SHIFT,
	PT_TIME_MULTIPLIER,
	PT_TIME_ZERO,
	PT_HAS_TIME_ZERO,
	PT_TSC_MASK, /* the masks are of the event's config */
	PT_NO_RETURN_COMPRESSION_MASK,
	PT_SWITCH_RECORDS,
	PT_SNAPSHOT,
	PT_PER_CPU,
	PT_MTC_MASK,
	PT_MTC_PERIOD_MASK,
	PT_TSC_RATIO_NUMERATOR,
	PT_TSC_RATIO_DENOMINATOR,
	PT_CYC_MASK,
	PT_NOMINAL_RATIO,
	PT_FILTER_LENGTH,
	PT_WORD_COUNT,
};

/*
 * CoreSight has a version, the PMU's type above the number of CPUs, and whether it is a snapshot.
 * Each CPU then has a magic number, its number, from version 1 a count, and these registers.
 */
enum etm_word {
	ETM_CONFIG,
	ETM_TRACE_ID,
	ETM_ID0,
	ETM_ID1,
	ETM_ID2,
	ETM_ID8,
	ETM_AUTH_STATUS,
	ETM4_TIME_SOURCE,
	ETE_DEVICE_ARCH = ETM4_TIME_SOURCE,
	ETE_TIME_SOURCE,
	ETM_WORD_COUNT,
};

#define ETM3_MAGIC UINT64_C(0x3030303030303030)
#define ETM4_MAGIC UINT64_C(0x4040404040404040)
#define ETE_MAGIC UINT64_C(0x5050505050505050)

/* Bits of TRCCONFIGR. */
enum etm_config {
	ETM_CONFIG_BRANCH_BROADCAST = 1 << 3,
	ETM_CONFIG_CYCLE_COUNTS = 1 << 4,
	ETM_CONFIG_CONTEXT_ID = 1 << 6,
	ETM_CONFIG_VMID = 1 << 7,
	ETM_CONFIG_TIMESTAMPS = 1 << 11,
	ETM_CONFIG_RETURN_STACK = 1 << 12,
	ETM_CONFIG_VMID_IS_CONTEXT = 1 << 15,
};
