/* Tells a perf.data writer about the events that are open, and about this machine. */
#pragma once

#include "perfdata/writer.h"
#include "record/perf/counters.h"

enum description_view {
	AS_SAMPLED, /* what the kernel writes */
	AS_STORED,  /* without the registers and stack copies that are unwound while recording */
};

/*
 * Adds the events and features, starts the writer, and adds what is needed to read the records
 * elsewhere. `command_line` may be NULL.
 */
bool description_start(struct writer *writer, const struct event_list *events,
		       const struct counter_set *counters, enum description_view view,
		       const string_list *command_line, struct error *err);
