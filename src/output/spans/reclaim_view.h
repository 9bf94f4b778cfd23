/* What `sonde reclaim` makes of events: rows among the other events, a summary or a page. */
#pragma once

#include "analysis/spans/reclaim.h"
#include "output/spans/span_rows.h"

struct reclaim_view *reclaim_view_new(struct session *session, struct span_view *options);
struct pairing *reclaim_view_pairing(struct reclaim_view *view);

/* Whether it prints the events that are no begins or ends, too. */
bool reclaim_view_shows_other_events(const struct span_view *options);

/* Takes every event of the session. */
void reclaim_view_add(struct reclaim_view *view, const struct resolved_event *resolved);

/* For rows only, which keep no span. */
void reclaim_view_carry(struct reclaim_view *view, struct compaction *compaction);

/* Ends the output and frees the view. After a failure there is no summary and no page. */
void reclaim_view_finish(struct reclaim_view *view, bool has_failed);
