/* `sonde reclaim report --html`. The page holds the rows, and assets/reclaim.js sums them. */
#pragma once

#include "analysis/spans/pressure.h"
#include "base/sink.h"
#include "base/spool.h"

/* Set the session, and leave the rest zero. */
struct reclaim_page {
	struct session *session;
	VEC(uint64_t) origins; /* the time of each recording's first sample */
	uint64_t duration;     /* of the longest recording */
	struct spool rows;
	struct buf gaps; /* the elements of a JSON array */
	struct intern texts;
	VEC(uint32_t) stack_texts; /* by stack: an id in `texts`, plus one */
	struct buf scratch;
};

void reclaim_page_free(struct reclaim_page *page);

/* Takes every event of the session, before the spans that it ends. */
void reclaim_page_observe(struct reclaim_page *page, const struct resolved_event *resolved);

void reclaim_page_add(struct reclaim_page *page, const struct reclaim_span *row);

void reclaim_page_write(struct reclaim_page *page, const struct reclaim_totals *totals,
			const struct stall_times *stalls, struct sink *sink);
