#include "perfdata/record_kind.h"

#include <limits.h>

enum record_tail {
	TAIL_OPEN, /* anything may follow */
	TAIL_NONE,
	TAIL_STRING,
	TAIL_WORDS, /* the last fixed field counts words */
	TAIL_PAIRS, /* or pairs of them */
};

struct record_kind {
	const char *name;
	uint8_t fixed_size; /* after the header */
	enum record_tail tail;
};

static const struct record_kind perf_kinds[] = {
	[PERF_RECORD_MMAP] = {"MMAP", 32, TAIL_STRING},
	[PERF_RECORD_LOST] = {"LOST", 16, TAIL_NONE},
	[PERF_RECORD_COMM] = {"COMM", 8, TAIL_STRING},
	[PERF_RECORD_EXIT] = {"EXIT", 16, TAIL_NONE},
	[PERF_RECORD_THROTTLE] = {"THROTTLE", 24, TAIL_NONE},
	[PERF_RECORD_UNTHROTTLE] = {"UNTHROTTLE", 24, TAIL_NONE},
	[PERF_RECORD_FORK] = {"FORK", 16, TAIL_NONE},
	[PERF_RECORD_READ] = {"READ", 16, TAIL_OPEN},
	[PERF_RECORD_SAMPLE] = {"SAMPLE", 0, TAIL_OPEN},
	[PERF_RECORD_MMAP2] = {"MMAP2", 64, TAIL_STRING},
	[PERF_RECORD_AUX] = {"AUX", 24, TAIL_NONE},
	[PERF_RECORD_ITRACE_START] = {"ITRACE_START", 8, TAIL_NONE},
	[PERF_RECORD_LOST_SAMPLES] = {"LOST_SAMPLES", 8, TAIL_NONE},
	[PERF_RECORD_SWITCH] = {"SWITCH", 0, TAIL_NONE},
	[PERF_RECORD_SWITCH_CPU_WIDE] = {"SWITCH_CPU_WIDE", 8, TAIL_NONE},
	[PERF_RECORD_NAMESPACES] = {"NAMESPACES", 16, TAIL_PAIRS},
	[PERF_RECORD_KSYMBOL] = {"KSYMBOL", 16, TAIL_STRING},
	[PERF_RECORD_BPF_EVENT] = {"BPF_EVENT", 16, TAIL_NONE},
	[PERF_RECORD_CGROUP] = {"CGROUP", 8, TAIL_STRING},
	[PERF_RECORD_TEXT_POKE] = {"TEXT_POKE", 12, TAIL_OPEN},
	[PERF_RECORD_AUX_OUTPUT_HW_ID] = {"AUX_OUTPUT_HW_ID", 8, TAIL_NONE},
	[RECORD_CALLCHAIN_DEFERRED] = {"CALLCHAIN_DEFERRED", 16, TAIL_WORDS},
	[RECORD_ATTR] = {"ATTR", PERF_ATTR_SIZE_VER0, TAIL_OPEN},
	[RECORD_EVENT_TYPE] = {"EVENT_TYPE", 8, TAIL_OPEN},
	[RECORD_TRACING_DATA] = {"TRACING_DATA", 4, TAIL_OPEN},
	[RECORD_BUILD_ID] = {"BUILD_ID", 28, TAIL_STRING},
	[RECORD_FINISHED_ROUND] = {"FINISHED_ROUND", 0, TAIL_NONE},
	[RECORD_ID_INDEX] = {"ID_INDEX", 8, TAIL_OPEN},
	[RECORD_AUXTRACE_INFO] = {"AUXTRACE_INFO", 8, TAIL_OPEN},
	[RECORD_AUXTRACE] = {"AUXTRACE", 40, TAIL_NONE},
	[RECORD_AUXTRACE_ERROR] = {"AUXTRACE_ERROR", 32, TAIL_OPEN},
	[RECORD_THREAD_MAP] = {"THREAD_MAP", 8, TAIL_OPEN},
	[RECORD_CPU_MAP] = {"CPU_MAP", 2, TAIL_OPEN},
	[RECORD_STAT_CONFIG] = {"STAT_CONFIG", 8, TAIL_PAIRS},
	[RECORD_STAT] = {"STAT", 40, TAIL_NONE},
	[RECORD_STAT_ROUND] = {"STAT_ROUND", 16, TAIL_NONE},
	[RECORD_EVENT_UPDATE] = {"EVENT_UPDATE", 16, TAIL_OPEN},
	[RECORD_TIME_CONV] = {"TIME_CONV", 24, TAIL_OPEN},
	[RECORD_FEATURE] = {"FEATURE", 8, TAIL_OPEN},
	[RECORD_COMPRESSED] = {"COMPRESSED", 0, TAIL_OPEN},
	[RECORD_FINISHED_INIT] = {"FINISHED_INIT", 0, TAIL_NONE},
	[RECORD_COMPRESSED2] = {"COMPRESSED2", 8, TAIL_OPEN},
	[RECORD_BPF_METADATA] = {"BPF_METADATA", 8, TAIL_OPEN},
	[RECORD_SCHEDSTAT_CPU] = {"SCHEDSTAT_CPU", 8, TAIL_OPEN},
	[RECORD_SCHEDSTAT_DOMAIN] = {"SCHEDSTAT_DOMAIN", 8, TAIL_OPEN},
};

static const struct record_kind simpleperf_kinds[] = {
	{"KERNEL_SYMBOL", 4, TAIL_OPEN}, {"DSO", 0, TAIL_OPEN},
	{"SYMBOL", 0, TAIL_OPEN},        {"SPLIT", 0, TAIL_OPEN},
	{"SPLIT_END", 0, TAIL_NONE},     {"EVENT_ID", 8, TAIL_PAIRS},
	{"CALLCHAIN", 0, TAIL_OPEN},     {"UNWINDING_RESULT", 0, TAIL_OPEN},
	{"TRACING_DATA", 4, TAIL_OPEN},  {"DEBUG", 0, TAIL_OPEN},
};

static const struct record_kind *kind_of(uint32_t type)
{
	if (record_type_is_simpleperf(type))
		return &simpleperf_kinds[type - RECORD_SIMPLEPERF_KALLSYMS];
	return &perf_kinds[type < COUNT_OF(perf_kinds) ? type : 0];
}

const char *record_type_name(uint32_t type)
{
	return kind_of(type)->name;
}

bool record_type_is_closed(uint32_t type)
{
	return kind_of(type)->tail != TAIL_OPEN;
}

size_t record_body_size(struct bytes record, bool big_endian)
{
	const struct record_kind *kind = kind_of(record_type(record.data, big_endian));
	struct cursor body = record_body(record, big_endian);

	if (kind->tail == TAIL_WORDS || kind->tail == TAIL_PAIRS) {
		cursor_skip(&body, kind->fixed_size - 8U);
		cursor_array(&body, cursor_u64(&body), kind->tail == TAIL_WORDS ? 8 : 16);
	} else {
		cursor_skip(&body, kind->fixed_size);
	}
	if (kind->tail == TAIL_STRING) {
		body = cursor_take(&body, MIN(cursor_left(&body), 2 * PATH_MAX));
		cursor_string(&body);
	}
	return body.failed ? 0 : (size_t)(body.at - record.data);
}
