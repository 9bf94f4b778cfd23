/* `sonde top`: samples in, a decaying profile out, in steady memory. */
#pragma once

#include "live/loop.h"
#include "output/report/report_text.h"
#include "output/tui/tui.h"

struct top_options {
	struct session_options session;
	const char *sort;
	uint64_t delay_ns;
	uint64_t iterations; /* 0 for no limit */
	double keep;         /* of the older weight, at each refresh */
	uint64_t compact_bytes;

	bool browses;
	struct tui_options browser;
	struct report_options text;
};

/* Blocks until the capture ends or the user leaves. Then `notes` gets what the profile lacks. */
bool top_run(const struct top_options *options, struct capture_options *capture,
	     struct event_list *events, struct capture_outcome *outcome, string_list *notes,
	     struct error *err);
