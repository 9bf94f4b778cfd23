/* What to make of hardware trace: perf's --itrace. */
#pragma once

#include "base/error.h"

enum itrace_want {
	ITRACE_INSTRUCTIONS = 1 << 0,
	ITRACE_BRANCHES = 1 << 1,
	ITRACE_CALLS = 1 << 2,
	ITRACE_RETURNS = 1 << 3,
	ITRACE_FIRST_LEVEL_CACHE = 1 << 4,
	ITRACE_LAST_LEVEL_CACHE = 1 << 5,
	ITRACE_TLB = 1 << 6,
	ITRACE_REMOTE_ACCESS = 1 << 7,
	ITRACE_MEMORY = 1 << 8,
	ITRACE_TIMELESS = 1 << 9,
	ITRACE_TRUST_TIME = 1 << 10,
};

/* Whoever dumps packets. `title` comes before the packets of each trace source in a fragment. */
struct packet_listener {
	void (*title)(struct packet_listener *listener, const char *text);
	void (*packet)(struct packet_listener *listener, uint64_t offset, struct bytes bytes,
		       const char *text);
};

enum period_unit {
	PERIOD_OF_TRACE, /* not said: nanoseconds in Intel PT that has time, or else instructions */
	PERIOD_INSTRUCTIONS,
	PERIOD_NANOSECONDS,
};

/* All zeroes is perf report's default. */
struct itrace_options {
	bool is_chosen;
	uint32_t wanted; /* enum itrace_want */
	bool has_period;
	enum period_unit period_unit;
	uint64_t period;
	uint64_t chain_size, history_size; /* frames and branches in an instruction sample */
	uint64_t skip;

	bool for_script;      /* the defaults are those of perf script */
	bool flags_only;      /* decode nothing: only the AUX records tell of gaps */
	bool without_samples; /* decode, to find the gaps */
	bool lists_gaps;      /* the statistics keep each gap */
	struct packet_listener *listener;
};

/* `options` is a struct itrace_options; NULL text means the defaults. Fits OPT_CALLBACK. */
bool itrace_parse(void *options, const char *text, struct error *err);
