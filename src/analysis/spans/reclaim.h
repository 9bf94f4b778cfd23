/*
 * Page reclaim as spans: feed it a session's events, and it delivers each span when it ends, with
 * the work that was done inside. Fields are bound by name, so the kernel's version does not matter.
 */
#pragma once

#include "analysis/spans/span.h"

enum reclaim_kind {
	RECLAIM_DIRECT,
	RECLAIM_KSWAPD,
	RECLAIM_MEMCG,
	RECLAIM_NODE,
	RECLAIM_SOFTLIMIT, /* this and the later ones may be inside another span */
	RECLAIM_SLAB,
	RECLAIM_COMPACTION,
	RECLAIM_THROTTLED,
	RECLAIM_KIND_COUNT,
	RECLAIM_NONE = RECLAIM_KIND_COUNT,
};

/* Such as "memcg_softlimit"; NULL for RECLAIM_NONE. */
extern const char *const reclaim_kind_names[RECLAIM_KIND_COUNT + 1];

#define RECLAIM_UNKNOWN UINT64_MAX

enum page_type { PAGES_FILE, PAGES_ANON, PAGE_TYPE_COUNT };

/* Sums of the LRU and pageout events. A write is of one folio, whatever its size. */
struct page_counts {
	uint64_t scanned[PAGE_TYPE_COUNT], reclaimed[PAGE_TYPE_COUNT];
	uint64_t written_sync[PAGE_TYPE_COUNT], written_async[PAGE_TYPE_COUNT];
	bool knows_scans, knows_writes; /* those events were being recorded */
};

void page_counts_add(struct page_counts *sum, const struct page_counts *more);

static inline uint64_t both_types(const uint64_t counts[PAGE_TYPE_COUNT])
{
	return counts[PAGES_FILE] + counts[PAGES_ANON];
}

static inline uint64_t page_counts_written(const struct page_counts *pages)
{
	return both_types(pages->written_sync) + both_types(pages->written_async);
}

/* Numbers may be RECLAIM_UNKNOWN and strings NULL. Strings last as long as the `reclaim`. */
struct reclaim_span {
	struct span span;
	enum reclaim_kind kind, inside;
	bool is_stall; /* a task that wanted memory waited in it, and in no span around it */
	uint64_t order, node, memcg_id;
	uint64_t reclaimed; /* as the end event says, slab pages included; or else the LRU's sum */
	uint64_t objects;   /* that a shrinker freed */
	uint64_t slab_ns, throttled_ns; /* in the spans of those kinds inside this one */
	struct page_counts pages;
	const char *gfp_flags;
	const char *detail; /* the shrinker, the result of compaction, the reason for throttling */
	const char *cgroup; /* of the task */
};

enum { RECLAIM_ORDERS = 64 };

/* Of all events that were fed, whichever spans are shown. */
struct reclaim_totals {
	uint64_t direct_begins, direct_compactions;
	bool knows_kind[RECLAIM_KIND_COUNT]; /* a span of it would have been recorded */
	uint64_t wake_requests[RECLAIM_ORDERS], kswapd_wakes[RECLAIM_ORDERS];
	bool knows_scans, knows_writes, knows_wake_requests, knows_kswapd_wakes;
	struct page_counts pages[RECLAIM_KIND_COUNT + 1]; /* by the outermost span: each once */
};

typedef void reclaim_fn(void *context, const struct reclaim_span *span);

struct reclaim *reclaim_new(const struct session *session, reclaim_fn *deliver, void *context);
void reclaim_free(struct reclaim *reclaim);

struct pairing *reclaim_pairing(struct reclaim *reclaim);

/* Takes every event of the session. True if it is a begin or an end, which its span stands for. */
bool reclaim_feed(struct reclaim *reclaim, const struct resolved_event *resolved);

void reclaim_carry(struct reclaim *reclaim, struct compaction *compaction);

/* Delivers what is still open. */
void reclaim_finish(struct reclaim *reclaim);

const struct reclaim_totals *reclaim_totals(const struct reclaim *reclaim);

/* Whether "system:name" is one of the events that this module reads. */
bool reclaim_reads_event(const char *name);
