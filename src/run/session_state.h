/* What the files of run/ share. Nothing outside it includes this. */
#pragma once

#include "run/session.h"

struct session {
	struct session_options options;
	stream_list streams;
	event_kind_list kinds;
	uint32_t only_kind;  /* see session_show_only() */
	struct intern names; /* of threads */
	struct locations *locations;

	/* Of what was delivered so far. */
	struct stack_weights weights;
	struct gap_total gaps[GAP_CAUSE_COUNT];
	uint64_t samples_with_unknown_values;

	VEC(struct session *) twins; /* they have delivered other parts of the same files */

	size_t current;
	uint64_t position, window_start, window_end; /* counted in events */
	uint32_t empty_stack;
	bool has_filter;
	bool has_exact_event; /* one is named just as options.event says */
	VEC(uint8_t) location_verdicts;
	struct map event_verdicts; /* by event_desc */
	struct kind_index kind_index;
	struct redactor *redactor; /* NULL unless it redacts */
};
