/* What `sonde reclaim` makes of a session's events: rows among the other events, a summary or a
 * page. */
#pragma once

#include "analysis/spans/reclaim.h"
#include "output/table.h"

struct reclaim_view_options {
	enum { RECLAIM_AS_ROWS, RECLAIM_AS_SUMMARY, RECLAIM_AS_PAGE } layout;
	enum table_format format;
	uint64_t top;   /* rows in each list of the summary */
	unsigned kinds; /* a set of enum reclaim_kind; empty for all */
	struct span_choice *choice;
	struct sink *out;
};

struct reclaim_view *reclaim_view_new(struct session *session, struct reclaim_view_options options);
struct pairing *reclaim_view_pairing(struct reclaim_view *view);

/* Takes every event of the session. */
void reclaim_view_add(struct reclaim_view *view, const struct resolved_event *resolved);

/* For rows only, which keep no span. */
void reclaim_view_carry(struct reclaim_view *view, struct compaction *compaction);

/* Ends the output and frees the view. After a failure there is no summary and no page. */
void reclaim_view_finish(struct reclaim_view *view, bool has_failed);
