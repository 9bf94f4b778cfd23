/* Tells a perf.data writer about the events that are open, and about this machine. */
#pragma once

#include "record/perf/capture.h"

enum description_view {
	AS_SAMPLED, /* what the kernel writes */
	AS_STORED,  /* without the registers and stack copies that are unwound while recording */
};

/* Adds the events and features, starts the writer, and adds what a reader elsewhere needs. */
bool description_start(struct writer *writer, const struct capture *capture,
		       enum description_view view, struct error *err);
