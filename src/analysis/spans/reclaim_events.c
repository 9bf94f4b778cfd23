#include "analysis/spans/reclaim_events.h"

#define VMSCAN(name) "vmscan:mm_vmscan_" name

static const struct meaning {
	const char *name;
	enum reclaim_action action;
	enum reclaim_kind kind;
} meanings[] = {
	{VMSCAN("direct_reclaim_begin"), ACTION_BEGIN, RECLAIM_DIRECT},
	{VMSCAN("direct_reclaim_end"), ACTION_END, RECLAIM_DIRECT},
	{VMSCAN("memcg_reclaim_begin"), ACTION_BEGIN, RECLAIM_MEMCG},
	{VMSCAN("memcg_reclaim_end"), ACTION_END, RECLAIM_MEMCG},
	{VMSCAN("memcg_softlimit_reclaim_begin"), ACTION_BEGIN, RECLAIM_SOFTLIMIT},
	{VMSCAN("memcg_softlimit_reclaim_end"), ACTION_END, RECLAIM_SOFTLIMIT},
	{VMSCAN("node_reclaim_begin"), ACTION_BEGIN, RECLAIM_NODE},
	{VMSCAN("node_reclaim_end"), ACTION_END, RECLAIM_NODE},
	{VMSCAN("balance_pgdat_begin"), ACTION_BEGIN, RECLAIM_KSWAPD},
	{VMSCAN("balance_pgdat_end"), ACTION_END, RECLAIM_KSWAPD},
	{VMSCAN("kswapd_wake"), ACTION_KSWAPD_WAKE, RECLAIM_KSWAPD},
	{VMSCAN("kswapd_sleep"), ACTION_KSWAPD_SLEEP, RECLAIM_KSWAPD},
	{VMSCAN("wakeup_kswapd"), ACTION_WAKE_REQUEST, RECLAIM_NONE},
	{VMSCAN("lru_shrink_inactive"), ACTION_SHRINK_LIST, RECLAIM_NONE},
	{VMSCAN("writepage"), ACTION_WRITE, RECLAIM_NONE},
	{VMSCAN("write_folio"), ACTION_WRITE, RECLAIM_NONE},
	{VMSCAN("throttled"), ACTION_THROTTLE, RECLAIM_THROTTLED},
	{"vmscan:mm_shrink_slab_start", ACTION_BEGIN, RECLAIM_SLAB},
	{"vmscan:mm_shrink_slab_end", ACTION_END, RECLAIM_SLAB},
	{"compaction:mm_compaction_begin", ACTION_BEGIN, RECLAIM_COMPACTION},
	{"compaction:mm_compaction_end", ACTION_END, RECLAIM_COMPACTION},
};

static const char *const field_names[VMSCAN_FIELD_COUNT] = {
	[VMSCAN_ORDER] = "order",
	[VMSCAN_GFP] = "gfp_flags",
	[VMSCAN_NODE] = "nid",
	[VMSCAN_MEMCG] = "memcg_id",
	[VMSCAN_SCANNED] = "nr_scanned",
	[VMSCAN_RECLAIMED] = "nr_reclaimed",
	[VMSCAN_FLAGS] = "reclaim_flags",
	[VMSCAN_SHRINKER] = "shrink",
	[VMSCAN_FREED] = "retval",
	[VMSCAN_SYNC] = "sync",
	[VMSCAN_STATUS] = "status",
	[VMSCAN_DELAY] = "usec_delayed",
	[VMSCAN_REASON] = "reason",
};

static const struct meaning *find_meaning(const char *name)
{
	for (size_t i = 0; i < COUNT_OF(meanings); i++)
		if (streq(name, meanings[i].name))
			return &meanings[i];
	return NULL;
}

bool reclaim_reads_event(const char *name)
{
	return find_meaning(name) != NULL;
}

struct reclaim_event reclaim_event_bind(const struct trace_format *format)
{
	SCOPED_FREE char *name = xasprintf("%s:%s", format->system, format->name);
	const struct meaning *meaning = find_meaning(name);
	struct reclaim_event event = {.format = format};

	if (!meaning)
		return event;
	event.action = meaning->action;
	event.kind = meaning->kind;
	for (size_t i = 0; i < VMSCAN_FIELD_COUNT; i++)
		event.fields[i] = trace_format_field(format, field_names[i]);
	return event;
}

/* It came with Linux 6.1, and earlier to some vendors' kernels. Its events came with 6.7. */
static bool may_have_silent_lru(const struct recording *recording)
{
	return !recording->os_release || strverscmp(recording->os_release, "6.7") < 0;
}

struct reclaim_coverage reclaim_coverage(const struct stream *stream)
{
	struct reclaim_coverage coverage = {
		.may_scan_unseen = may_have_silent_lru(stream->recording),
		.scans = stream_has_event(stream, VMSCAN("lru_shrink_inactive")),
		.writes = stream_has_event(stream, VMSCAN("writepage")) ||
			  stream_has_event(stream, VMSCAN("write_folio")),
		.slab = stream_has_event(stream, "vmscan:mm_shrink_slab_start") &&
			stream_has_event(stream, "vmscan:mm_shrink_slab_end"),
		.throttling = stream_has_event(stream, VMSCAN("throttled")),
		.balance = stream_has_event(stream, VMSCAN("balance_pgdat_begin")) &&
			   stream_has_event(stream, VMSCAN("balance_pgdat_end")),
		.wake_requests = stream_has_event(stream, VMSCAN("wakeup_kswapd")),
		.kswapd_wakes = stream_has_event(stream, VMSCAN("kswapd_wake")),
	};

	for (const struct meaning *each = meanings; each < meanings + COUNT_OF(meanings); each++)
		if (each->kind != RECLAIM_NONE)
			coverage.kinds[each->kind] |= stream_has_event(stream, each->name);
	return coverage;
}
