/* The numbers of the perf.data format that the kernel's header does not have. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"

#define PERFDATA_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2", in the file's byte order */
#define PERFDATA_MAGIC_2010 "PERFFILE"

enum {
	PIPE_HEADER_SIZE = 16,
	FEATURELESS_HEADER_SIZE = 72,
	FILE_HEADER_SIZE = 104,
	SECTION_SIZE = 16, /* an offset and a size */
	RECORD_HEADER_SIZE = 8,
	RECORD_MAX_SIZE = 65528, /* the largest multiple of eight that the header can hold */
};

enum record_type {
	RECORD_CALLCHAIN_DEFERRED = 22,

	/* Made by a recorder. They have no sample_id trailer. */
	RECORD_FIRST_USER_TYPE = 64,
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE, /* obsolete; it carries sonde's notes */
	RECORD_TRACING_DATA,
	RECORD_BUILD_ID,
	RECORD_FINISHED_ROUND,
	RECORD_ID_INDEX,
	RECORD_AUXTRACE_INFO,
	RECORD_AUXTRACE,
	RECORD_AUXTRACE_ERROR,
	RECORD_THREAD_MAP,
	RECORD_CPU_MAP,
	RECORD_STAT_CONFIG,
	RECORD_STAT,
	RECORD_STAT_ROUND,
	RECORD_EVENT_UPDATE,
	RECORD_TIME_CONV,
	RECORD_FEATURE,
	RECORD_COMPRESSED,
	RECORD_FINISHED_INIT,
	RECORD_COMPRESSED2,
	RECORD_BPF_METADATA,
	RECORD_SCHEDSTAT_CPU,
	RECORD_SCHEDSTAT_DOMAIN,

	/* In these, `misc` is the upper half of the size. */
	RECORD_SIMPLEPERF_KALLSYMS = 32769,
	RECORD_SIMPLEPERF_DSO,
	RECORD_SIMPLEPERF_SYMBOL,
	RECORD_SIMPLEPERF_SPLIT,
	RECORD_SIMPLEPERF_SPLIT_END,
	RECORD_SIMPLEPERF_EVENT_ID,
	RECORD_SIMPLEPERF_CALLCHAIN,
	RECORD_SIMPLEPERF_UNWINDING_RESULT,
	RECORD_SIMPLEPERF_TRACING_DATA,
	RECORD_SIMPLEPERF_DEBUG,
};

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID,
	FEATURE_HOSTNAME,
	FEATURE_OS_RELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_CPU_COUNT,
	FEATURE_CPU_NAME,
	FEATURE_CPU_ID,
	FEATURE_MEMORY,
	FEATURE_COMMAND_LINE,
	FEATURE_EVENT_DESC,
	FEATURE_CPU_TOPOLOGY,
	FEATURE_NUMA_TOPOLOGY,
	FEATURE_BRANCH_STACK,
	FEATURE_PMU_MAPPINGS,
	FEATURE_GROUP_DESC,
	FEATURE_AUXTRACE,
	FEATURE_STAT,
	FEATURE_CACHE,
	FEATURE_SAMPLE_TIME,
	FEATURE_MEMORY_TOPOLOGY,
	FEATURE_CLOCK_RESOLUTION,
	FEATURE_DIRECTORY,
	FEATURE_BPF_PROGRAMS,
	FEATURE_BPF_BTF,
	FEATURE_COMPRESSED,
	FEATURE_CPU_PMU_CAPS,
	FEATURE_CLOCK_DATA,
	FEATURE_HYBRID_TOPOLOGY,
	FEATURE_PMU_CAPS,
	FEATURE_FIRST_AFTER_PERF_6_1,
	FEATURE_SCHEDULER_DOMAINS = FEATURE_FIRST_AFTER_PERF_6_1,
	FEATURE_ELF_MACHINE,
	FEATURE_CACHE_LINE,

	FEATURE_FIRST_VENDOR = 128,
	FEATURE_SIMPLEPERF_FILES = 128,
	FEATURE_SIMPLEPERF_META_INFO,
	FEATURE_SIMPLEPERF_DEBUG_UNWIND,
	FEATURE_SIMPLEPERF_DEBUG_UNWIND_FILE,
	FEATURE_SIMPLEPERF_FILES2,

	FEATURE_HIPERF_FILES = 192,
	FEATURE_HIPERF_WORKLOAD,
	FEATURE_HIPERF_RECORD_TIME,
	FEATURE_HIPERF_OFF_CPU,

	FEATURE_COUNT = 256,
};

enum {
	MISC_RECORDED_END_SHIFT = 8, /* sonde's own: four bits of a sample */
	MISC_RECORDED_END_MASK = 0xf,
	MISC_UNWOUND_IN_KERNEL = 1 << 12, /* sonde's own, of a sample: by its BPF program */
	MISC_LOST_CPU = 1 << 8, /* sonde's own, of LOST_SAMPLES: its CPU is not recorded */
	MISC_LOST_TO_FILTER = 1 << 15,
	MISC_BUILD_ID_HAS_SIZE = 1 << 15,

	SIMPLEPERF_PROT_JIT = 0x4000,  /* in an MMAP2's protection */
	BRANCH_HAS_COUNTERS = 1 << 19, /* in attr.branch_sample_type */
	EVENT_UPDATE_NAME = 2,         /* what an EVENT_UPDATE changes */
};

/* These three read a header whose eight bytes are known to be there. */
static inline uint32_t record_type(const uint8_t *record, bool big_endian)
{
	return load_u32(record, big_endian);
}

static inline uint16_t record_misc(const uint8_t *record, bool big_endian)
{
	return load_u16(record + 4, big_endian);
}

static inline uint16_t record_size(const uint8_t *record, bool big_endian)
{
	return load_u16(record + 6, big_endian);
}

static inline struct cursor record_body(struct bytes record, bool big_endian)
{
	struct cursor body = cursor_over(record, big_endian);

	cursor_skip(&body, RECORD_HEADER_SIZE);
	return body;
}

/* A feature's string: its length, then that many bytes, padded with NULs. */
static inline struct bytes feature_string(struct cursor *cursor)
{
	return cursor_padded_string(cursor, cursor_u32(cursor));
}
