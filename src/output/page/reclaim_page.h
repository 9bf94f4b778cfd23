/* `sonde reclaim report --html`. The page holds the rows, and assets/reclaim.js sums them. */
#pragma once

#include "analysis/spans/pressure.h"
#include "base/sink.h"

struct reclaim_page *reclaim_page_new(struct session *session);
void reclaim_page_free(struct reclaim_page *page);

/* Takes every event of the session, before the spans that it ends. */
void reclaim_page_observe(struct reclaim_page *page, const struct resolved_event *resolved);

void reclaim_page_add(struct reclaim_page *page, const struct reclaim_span *row);

void reclaim_page_write(struct reclaim_page *page, const struct reclaim_totals *totals,
			const struct stall_times *stalls, struct sink *sink);
