/* The options of a long recording: --switch-output, --overwrite and their kin. */
#pragma once

#include "cli/options.h"
#include "live/recorder.h"

struct part_flags {
	bool switches, is_dated;
	uint64_t part_bytes, part_ns, most_parts, flight_bytes, compact_bytes;
	struct option table[6]; /* points into this struct */
};

void part_flags_init(struct part_flags *flags);

/* Fails if they contradict each other. */
bool part_flags_apply(const struct part_flags *flags, struct recorder_options *options,
		      struct error *err);
