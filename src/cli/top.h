/* The loop of `sonde top`: samples in, a fading profile out, in steady memory. */
#pragma once

#include "cli/record_flags.h"
#include "output/report/report_text.h"
#include "output/tui/tui.h"

struct top_options {
	struct session_options session;
	const char *sort;
	uint64_t delay_ns;
	uint64_t iterations; /* 0 for no limit */
	double keep;         /* of the older weight, at each refresh */
	uint64_t renew_bytes;

	bool browses;
	struct tui_options browser;
	struct report_options text;
};

/* Returns the exit status. */
int top_run(const struct top_options *options, struct record_flags *flags);
