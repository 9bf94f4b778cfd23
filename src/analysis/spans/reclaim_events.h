/* What each reclaim tracepoint means, and where one recording has its fields. */
#pragma once

#include "analysis/spans/reclaim.h"

enum reclaim_action {
	ACTION_NONE,
	ACTION_BEGIN,
	ACTION_END,
	ACTION_KSWAPD_WAKE,
	ACTION_KSWAPD_SLEEP,
	ACTION_WAKE_REQUEST,
	ACTION_SHRINK_LIST,
	ACTION_WRITE,
	ACTION_THROTTLE,
};

/* Bits of `reclaim_flags`. They have never changed. */
enum {
	FLAG_FILE = 2,
	FLAG_SYNC = 4,
};

enum reclaim_field {
	VMSCAN_ORDER,
	VMSCAN_GFP,
	VMSCAN_NODE,
	VMSCAN_MEMCG,
	VMSCAN_SCANNED,
	VMSCAN_RECLAIMED,
	VMSCAN_FLAGS,
	VMSCAN_SHRINKER,
	VMSCAN_FREED,
	VMSCAN_SYNC,
	VMSCAN_STATUS,
	VMSCAN_DELAY,
	VMSCAN_REASON,
	VMSCAN_FIELD_COUNT,
};

struct reclaim_event {
	const struct trace_format *format;
	enum reclaim_action action;
	enum reclaim_kind kind;
	const struct trace_field *fields[VMSCAN_FIELD_COUNT]; /* NULL where the format lacks one */
};

struct reclaim_event reclaim_event_bind(const struct trace_format *format);

/* Which of the events a recording has. */
struct reclaim_coverage {
	bool scans, writes, slab, throttling, balance, wake_requests, kswapd_wakes;
	bool kinds[RECLAIM_KIND_COUNT];
	bool may_scan_unseen; /* its multi-generational LRU, if any, fires no events */
};

struct reclaim_coverage reclaim_coverage(const struct stream *stream);

/* What a live view shows. */
struct reclaim_wishes {
	unsigned kinds; /* a set of enum reclaim_kind; empty for all */
	uint64_t min_latency;
	bool shows_other_events;
};

/* Appends the names of the events that rows are made of, in any kernel, and a NULL. */
typedef VEC(const char *) reclaim_event_names;
void reclaim_name_events(reclaim_event_names *names);

/* Completes a plan whose rules have only their events. */
void reclaim_plan(struct span_plan *plan, const struct reclaim_wishes *wishes);
