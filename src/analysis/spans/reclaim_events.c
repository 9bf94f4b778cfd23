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

void reclaim_name_events(reclaim_event_names *names)
{
	for (const struct meaning *each = meanings; each < meanings + COUNT_OF(meanings); each++)
		if (each->action != ACTION_WAKE_REQUEST)
			vec_push(names, each->name);
	vec_push(names, NULL);
}

static void plan_span(struct span_rule *rule, enum span_role role, enum reclaim_kind kind,
		      const struct reclaim_wishes *wishes)
{
	bool is_shown = !wishes->kinds || wishes->kinds >> kind & 1;

	rule->roles = role;
	rule->tag = kind + 1;
	rule->shortest = is_shown ? wishes->min_latency : UINT64_MAX;
	rule->needs_stack = is_shown;
	rule->adds_length = kind == RECLAIM_SLAB;
}

static void plan_work(struct span_rule *rule, enum reclaim_action action,
		      const struct reclaim_wishes *wishes)
{
	rule->roles = wishes->shows_other_events ? 0 : SPAN_ADDS;
	rule->needs_stack = true;
	rule->class_field = field_names[VMSCAN_FLAGS];
	rule->class_mask = action == ACTION_WRITE ? FLAG_FILE | FLAG_SYNC : FLAG_FILE;
	if (action == ACTION_SHRINK_LIST) {
		rule->summed[0] = field_names[VMSCAN_SCANNED];
		rule->summed[1] = field_names[VMSCAN_RECLAIMED];
	}
}

void reclaim_plan(struct span_plan *plan, const struct reclaim_wishes *wishes)
{
	bool has_balance = false;

	plan->is_safe_from_interrupts = true;
	vec_each(rule, &plan->rules)
		has_balance |= streq(rule->event, VMSCAN("balance_pgdat_begin"));
	vec_each(rule, &plan->rules) {
		const struct meaning *meaning = find_meaning(rule->event);
		enum reclaim_action action = meaning ? meaning->action : ACTION_NONE;

		if (action == ACTION_BEGIN || (action == ACTION_KSWAPD_WAKE && !has_balance))
			plan_span(rule, SPAN_BEGINS, meaning->kind, wishes);
		else if (action == ACTION_END || (action == ACTION_KSWAPD_SLEEP && !has_balance))
			plan_span(rule, SPAN_ENDS, meaning->kind, wishes);
		else if (action == ACTION_SHRINK_LIST || action == ACTION_WRITE)
			plan_work(rule, action, wishes);
		else if (action == ACTION_THROTTLE)
			rule->needs_stack = true;
		else
			rule->roles = SPAN_COMMENTS;
		if (action == ACTION_KSWAPD_WAKE) {
			rule->repeat = REPEAT_CONTINUES;
			rule->shows_repeats = wishes->shows_other_events;
		}
	}
}
