/* `sonde reclaim watch`: each span as it ends, in steady memory. */
#pragma once

#include "live/loop.h"
#include "output/spans/reclaim_view.h"

/* Starts the capture, and blocks until it ends or the output fails. */
bool reclaim_watch(struct live *live, struct span_view *options, uint64_t compact_bytes,
		   struct error *err);
