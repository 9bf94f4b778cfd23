#include "analysis/spans/reclaim.h"

#include <inttypes.h>

#include "analysis/spans/reclaim_events.h"
#include "analysis/spans/scope_check.h"

struct reclaim {
	const struct session *session;
	reclaim_fn *deliver;
	void *context;
	struct pairing *pairing;
	struct scope_check check;

	/* Of the current recording. */
	struct reclaim_coverage coverage;
	size_t covered_events;
	bool has_seen_scans, has_seen_kswapd;

	VEC(struct reclaim_event) events; /* by kind of event */
	struct reclaim_totals totals;
	struct intern texts;
	struct map texts_by_value; /* a string in `texts`, by the hash of a field and its value */
};

/* The event that is being fed. */
struct occurrence {
	const struct resolved_event *resolved;
	const struct reclaim_event *meaning;
	uint64_t thread;
};

const char *const reclaim_kind_names[RECLAIM_KIND_COUNT + 1] = {
	"direct", "kswapd", "memcg", "node", "memcg_softlimit", "slab", "compaction", "throttled"};

void page_counts_add(struct page_counts *sum, const struct page_counts *more)
{
	for (size_t type = 0; type < PAGE_TYPE_COUNT; type++) {
		sum->scanned[type] += more->scanned[type];
		sum->reclaimed[type] += more->reclaimed[type];
		sum->written_sync[type] += more->written_sync[type];
		sum->written_async[type] += more->written_async[type];
	}
	sum->knows_scans |= more->knows_scans;
	sum->knows_writes |= more->knows_writes;
}

static struct reclaim_span *row_of(struct span *span)
{
	return span ? CONTAINER_OF(span, struct reclaim_span, span) : NULL;
}

static bool may_nest(enum reclaim_kind kind)
{
	return kind >= RECLAIM_SOFTLIMIT;
}

static bool scans_pages(enum reclaim_kind kind)
{
	return kind <= RECLAIM_SOFTLIMIT || kind == RECLAIM_NONE;
}

/* The span whose work includes this one's. */
static struct reclaim_span *enclosing_row(struct reclaim_span *row)
{
	return may_nest(row->kind) ? row_of(span_outer(&row->span)) : NULL;
}

/* Adds the time of a slab or throttled span to `outer` and those around it. */
static void charge_time(struct reclaim_span *outer, enum reclaim_kind kind, uint64_t duration)
{
	for (; outer; outer = enclosing_row(outer)) {
		uint64_t *sum = kind == RECLAIM_SLAB ? &outer->slab_ns : &outer->throttled_ns;

		if (*sum != RECLAIM_UNKNOWN)
			*sum = duration == TIME_UNKNOWN ? RECLAIM_UNKNOWN : *sum + duration;
	}
}

/* A part of a span shows that work was done, but never that none was. */
static void forget_zeroes(struct reclaim_span *row)
{
	row->pages.knows_scans &= both_types(row->pages.scanned) != 0;
	row->pages.knows_writes &= page_counts_written(&row->pages) != 0;
	row->slab_ns = row->throttled_ns = RECLAIM_UNKNOWN;
}

static bool is_stall(const struct reclaim *reclaim, const struct reclaim_span *row)
{
	const char *comm = session_comm(reclaim->session, row->span.comm);

	if (row->kind != RECLAIM_COMPACTION)
		return row->kind == RECLAIM_DIRECT || row->kind == RECLAIM_MEMCG ||
		       row->kind == RECLAIM_NODE;
	/* kswapd did kcompactd's work before Linux 4.6. */
	return row->inside == RECLAIM_NONE && !starts_with(comm, "kcompactd") &&
	       !starts_with(comm, "kswapd");
}

static void finish_row(void *context, struct span *span)
{
	struct reclaim *reclaim = context;
	struct reclaim_span *row = row_of(span);

	if (row->inside == RECLAIM_NONE)
		page_counts_add(&reclaim->totals.pages[row->kind], &row->pages);
	if (row->kind == RECLAIM_NONE)
		return;
	if (span->status != SPAN_OK)
		forget_zeroes(row);
	row->is_stall = is_stall(reclaim, row);
	reclaim->totals.direct_compactions += row->is_stall && row->kind == RECLAIM_COMPACTION;
	if (row->reclaimed == RECLAIM_UNKNOWN && row->pages.knows_scans)
		row->reclaimed = both_types(row->pages.reclaimed);
	reclaim->deliver(reclaim->context, row);
}

struct reclaim *reclaim_new(const struct session *session, reclaim_fn *deliver, void *context)
{
	struct reclaim *reclaim = NEW(struct reclaim);

	*reclaim = (struct reclaim){.session = session, .deliver = deliver, .context = context};
	reclaim->pairing = pairing_new(&(struct pairing_options){
		session, sizeof(struct reclaim_span), true, finish_row, reclaim});
	return reclaim;
}

void reclaim_free(struct reclaim *reclaim)
{
	pairing_free(reclaim->pairing);
	scope_check_free(&reclaim->check);
	vec_free(&reclaim->events);
	intern_free(&reclaim->texts);
	map_free(&reclaim->texts_by_value);
	free(reclaim);
}

struct pairing *reclaim_pairing(struct reclaim *reclaim)
{
	return reclaim->pairing;
}

const struct reclaim_totals *reclaim_totals(const struct reclaim *reclaim)
{
	return &reclaim->totals;
}

static uint64_t number(const struct occurrence *event, enum reclaim_field field)
{
	struct bytes record = event->resolved->event->sample.raw;
	uint64_t value;

	return trace_field_number(event->meaning->fields[field], record, &value) ? value
										 : RECLAIM_UNKNOWN;
}

static const char *keep_text(struct reclaim *reclaim, const char *text)
{
	return text ? intern_string(&reclaim->texts, intern_add_string(&reclaim->texts, text))
		    : NULL;
}

/* A field in the words of the recorded kernel, such as the names of GFP flags. */
static const char *text(struct reclaim *reclaim, const struct occurrence *event,
			enum reclaim_field which)
{
	const struct trace_field *field = event->meaning->fields[which];
	uint64_t value = number(event, which);

	if (value == RECLAIM_UNKNOWN)
		return NULL;
	union map_value *known =
		map_slot(&reclaim->texts_by_value, hash_pair((uintptr_t)field, value));

	if (!known->pointer) {
		SCOPED_BUF words = {0};

		if (!trace_format_print_field(stream_catalog(event->resolved->stream),
					      event->meaning->format, field,
					      event->resolved->event->sample.raw, &words))
			buf_printf(&words, "0x%" PRIx64, value);
		if (which == VMSCAN_SHRINKER)
			words.size = strcspn(buf_string(&words), "+");
		session_redact(reclaim->session, event->resolved, &words);
		known->pointer = (void *)keep_text(reclaim, buf_string(&words));
	}
	return known->pointer;
}

static struct reclaim_span *start_row(struct reclaim *reclaim, struct span *span,
				      enum reclaim_kind kind, const struct occurrence *event)
{
	const struct sample *sample = &event->resolved->event->sample;
	const struct reclaim_coverage *has = &reclaim->coverage;
	struct reclaim_span *row = row_of(span);

	row->kind = kind;
	row->inside = enclosing_row(row) ? enclosing_row(row)->kind : RECLAIM_NONE;
	row->order = row->node = row->memcg_id = row->reclaimed = row->objects = RECLAIM_UNKNOWN;
	row->slab_ns = scans_pages(kind) && has->slab ? 0 : RECLAIM_UNKNOWN;
	row->throttled_ns = scans_pages(kind) && has->throttling ? 0 : RECLAIM_UNKNOWN;
	row->pages.knows_scans = scans_pages(kind) && has->scans;
	row->pages.knows_writes = scans_pages(kind) && has->writes;
	if (sample->has & SAMPLE_CGROUP)
		row->cgroup =
			keep_text(reclaim, machine_cgroup_path(event->resolved->stream->machine,
							       sample->cgroup_id));
	return row;
}

/* Both ends of a span may tell these; the begin has the first word. */
static void read_request(struct reclaim *reclaim, struct reclaim_span *row,
			 const struct occurrence *event)
{
	if (row->node == RECLAIM_UNKNOWN)
		row->node = number(event, VMSCAN_NODE);
	if (row->memcg_id == RECLAIM_UNKNOWN && number(event, VMSCAN_MEMCG))
		row->memcg_id = number(event, VMSCAN_MEMCG);
	if (!row->detail)
		row->detail = text(reclaim, event, VMSCAN_SHRINKER);
}

static struct reclaim_span *begin(struct reclaim *reclaim, const struct occurrence *event)
{
	enum reclaim_kind kind = event->meaning->kind;
	struct span_key key = {event->thread, kind};

	/* No kind of reclaim recurses, so the end of an open one was lost. */
	pairing_abandon(reclaim->pairing, key);
	if (!may_nest(kind))
		pairing_abandon(reclaim->pairing, (struct span_key){event->thread, RECLAIM_NONE});
	struct reclaim_span *row = start_row(
		reclaim, pairing_begin(reclaim->pairing, event->resolved, key), kind, event);

	row->order = number(event, VMSCAN_ORDER);
	row->gfp_flags = text(reclaim, event, VMSCAN_GFP);
	read_request(reclaim, row, event);
	reclaim->totals.direct_begins += kind == RECLAIM_DIRECT;
	return row;
}

static struct reclaim_span *join(struct reclaim *reclaim, enum reclaim_kind kind,
				 const struct occurrence *event)
{
	struct span_key key = {event->thread, kind};

	return start_row(reclaim, pairing_join(reclaim->pairing, event->resolved, key), kind,
			 event);
}

/* Work that was seen in no span was that of the one whose begin is missing. */
static struct reclaim_span *row_without_begin(struct reclaim *reclaim,
					      const struct occurrence *event)
{
	enum reclaim_kind kind = event->meaning->kind;
	struct reclaim_span *stray = row_of(
		pairing_find(reclaim->pairing, (struct span_key){event->thread, RECLAIM_NONE}));

	if (!stray || may_nest(kind))
		return join(reclaim, kind, event);
	stray->kind = kind;
	return stray;
}

static const char *compaction_result(struct reclaim *reclaim, const struct occurrence *event)
{
	const char *status = text(reclaim, event, VMSCAN_STATUS);
	uint64_t sync = number(event, VMSCAN_SYNC);

	if (!status || sync == RECLAIM_UNKNOWN)
		return status;
	SCOPED_FREE char *result = xasprintf("%s %s", sync ? "sync" : "async", status);

	return keep_text(reclaim, result);
}

/* Whether a span without LRU events scanned nothing. Pages are freed by the LRU or by shrinkers. */
static bool shows_its_scans(const struct reclaim *reclaim, const struct reclaim_span *row)
{
	bool has_freed = row->reclaimed && row->reclaimed != RECLAIM_UNKNOWN;
	bool has_shrunk = row->slab_ns && row->slab_ns != RECLAIM_UNKNOWN;

	return !reclaim->coverage.may_scan_unseen || both_types(row->pages.scanned) ||
	       (reclaim->has_seen_scans && !page_counts_written(&row->pages) &&
		(!has_freed || has_shrunk));
}

static void end_row(struct reclaim *reclaim, struct reclaim_span *row,
		    const struct occurrence *event)
{
	struct reclaim_span *outer = enclosing_row(row);
	enum reclaim_kind kind = row->kind;

	row->pages.knows_scans &= shows_its_scans(reclaim, row);
	/* One event tells all of a throttled sleep. */
	row->span.leaves_scope =
		kind != RECLAIM_THROTTLED && row->span.start != TIME_UNKNOWN &&
		!scope_check_thread(&reclaim->check, row->span.tid, row->span.start);
	uint64_t duration = pairing_end(reclaim->pairing, &row->span, event->resolved);

	if (kind == RECLAIM_SLAB || kind == RECLAIM_THROTTLED)
		charge_time(outer, kind, duration);
}

static void end(struct reclaim *reclaim, const struct occurrence *event)
{
	const struct sample *sample = &event->resolved->event->sample;
	struct span_key key = {event->thread, event->meaning->kind};
	struct reclaim_span *row = row_of(pairing_find(reclaim->pairing, key));

	if (sample->has & SAMPLE_SUM) {
		charge_time(row_of(pairing_innermost(reclaim->pairing, event->thread)),
			    event->meaning->kind, sample->weight);
		return;
	}
	if (!row)
		row = row_without_begin(reclaim, event);
	read_request(reclaim, row, event);
	row->reclaimed = number(event, VMSCAN_RECLAIMED);
	if ((int64_t)number(event, VMSCAN_FREED) >= 0)
		row->objects = number(event, VMSCAN_FREED);
	if (row->kind == RECLAIM_COMPACTION)
		row->detail = compaction_result(reclaim, event);
	end_row(reclaim, row, event);
}

/* The kernel prints these as numbers, since its format names an enum that it does not export. */
static const char *throttle_reason(struct reclaim *reclaim, const struct occurrence *event)
{
	static const char *const reasons[] = {"writeback", "isolated", "noprogress", "congested"};

	for (size_t bit = 0; bit < COUNT_OF(reasons); bit++)
		if (number(event, VMSCAN_REASON) == UINT64_C(1) << bit)
			return reasons[bit];
	return text(reclaim, event, VMSCAN_REASON);
}

/* One event, after the sleep, says how long that was. */
static void throttle(struct reclaim *reclaim, const struct occurrence *event)
{
	uint64_t delay = number(event, VMSCAN_DELAY), now = event->resolved->event->time;
	struct reclaim_span *row = delay <= now / NS_PER_US ? begin(reclaim, event)
							    : row_without_begin(reclaim, event);

	if (row->span.start != TIME_UNKNOWN)
		row->span.start -= delay * NS_PER_US;
	row->detail = throttle_reason(reclaim, event);
	end_row(reclaim, row, event);
}

static struct page_counts read_work(const struct occurrence *event)
{
	uint64_t flags = number(event, VMSCAN_FLAGS), scanned = number(event, VMSCAN_SCANNED);
	uint64_t reclaimed = number(event, VMSCAN_RECLAIMED);
	enum page_type type = flags & FLAG_FILE ? PAGES_FILE : PAGES_ANON;
	const struct sample *sample = &event->resolved->event->sample;
	struct page_counts work = {0};

	if (flags == RECLAIM_UNKNOWN)
		return work;
	if (event->meaning->action == ACTION_WRITE) {
		(flags & FLAG_SYNC ? work.written_sync : work.written_async)[type] =
			sample->has & SAMPLE_SUM ? sample->weight : 1;
		work.knows_writes = true;
	} else if (scanned != RECLAIM_UNKNOWN && reclaimed != RECLAIM_UNKNOWN) {
		work.scanned[type] = scanned;
		work.reclaimed[type] = reclaimed;
		work.knows_scans = true;
	}
	return work;
}

static void charge_work(struct reclaim *reclaim, const struct occurrence *event)
{
	struct page_counts work = read_work(event);
	struct reclaim_span *row = row_of(pairing_innermost(reclaim->pairing, event->thread));

	while (row && !scans_pages(row->kind))
		row = enclosing_row(row);
	if (!row) {
		bool is_kswapd = starts_with(session_comm(reclaim->session, event->resolved->comm),
					     "kswapd");

		row = join(reclaim, is_kswapd ? RECLAIM_KSWAPD : RECLAIM_NONE, event);
	}
	reclaim->has_seen_scans |= work.knows_scans;
	page_counts_add(&row->pages, &work);
	if (row->inside != RECLAIM_NONE && enclosing_row(row))
		page_counts_add(&enclosing_row(row)->pages, &work);
}

static void count_order(uint64_t counts[RECLAIM_ORDERS], const struct occurrence *event)
{
	counts[MIN(number(event, VMSCAN_ORDER), RECLAIM_ORDERS - 1)]++;
}

/* Without the balance_pgdat pair, kswapd's span runs from the first of its wakes to its sleep. */
static bool wake_kswapd(struct reclaim *reclaim, const struct occurrence *event)
{
	count_order(reclaim->totals.kswapd_wakes, event);
	if (reclaim->coverage.balance ||
	    pairing_find(reclaim->pairing, (struct span_key){event->thread, RECLAIM_KSWAPD}))
		return false;
	begin(reclaim, event);
	return true;
}

static bool act(struct reclaim *reclaim, const struct occurrence *event)
{
	switch (event->meaning->action) {
	case ACTION_BEGIN:
		begin(reclaim, event);
		return true;
	case ACTION_KSWAPD_SLEEP:
		if (reclaim->coverage.balance)
			return false;
		FALLTHROUGH;
	case ACTION_END:
		end(reclaim, event);
		return true;
	case ACTION_THROTTLE:
		throttle(reclaim, event);
		return true;
	case ACTION_KSWAPD_WAKE:
		return wake_kswapd(reclaim, event);
	case ACTION_WAKE_REQUEST:
		count_order(reclaim->totals.wake_requests, event);
		return false;
	default:
		charge_work(reclaim, event);
		return false;
	}
}

/* What the recording that has just ended can tell of. */
static void note_coverage(struct reclaim *reclaim)
{
	const struct reclaim_coverage *has = &reclaim->coverage;
	struct reclaim_totals *totals = &reclaim->totals;

	/* kswapd is a task of its own, which a recording of some tasks or CPUs may lack. */
	bool has_kswapd = scope_is_whole(&reclaim->check.scope) || reclaim->has_seen_kswapd;

	totals->knows_scans |= has->scans && (!has->may_scan_unseen || reclaim->has_seen_scans);
	totals->knows_writes |= has->writes;
	totals->knows_wake_requests |= has->wake_requests;
	totals->knows_kswapd_wakes |= has->kswapd_wakes && has_kswapd;
	for (enum reclaim_kind kind = 0; kind < RECLAIM_KIND_COUNT; kind++)
		totals->knows_kind[kind] |=
			has->kinds[kind] && (kind != RECLAIM_KSWAPD || has_kswapd);
}

static void enter_recording(struct reclaim *reclaim, const struct stream *stream)
{
	note_coverage(reclaim);
	scope_check_start(&reclaim->check, stream);
	reclaim->coverage = (struct reclaim_coverage){0};
	reclaim->covered_events = 0;
	reclaim->has_seen_scans = reclaim->has_seen_kswapd = false;
}

static bool feed_sample(struct reclaim *reclaim, const struct resolved_event *resolved)
{
	struct reclaim_event *meaning = vec_slot(&reclaim->events, resolved->kind);

	if (UNLIKELY(meaning->format != resolved->format))
		*meaning = reclaim_event_bind(resolved->format);
	if (meaning->action == ACTION_NONE)
		return false;
	reclaim->has_seen_kswapd |= meaning->kind == RECLAIM_KSWAPD;
	return act(reclaim, &(struct occurrence){resolved, meaning, span_thread(resolved->event)});
}

bool reclaim_feed(struct reclaim *reclaim, const struct resolved_event *resolved)
{
	const struct recording *recording = resolved->stream->recording;
	bool is_sample = pairing_observe(reclaim->pairing, resolved);

	if (UNLIKELY(resolved->stream != reclaim->check.stream))
		enter_recording(reclaim, resolved->stream);
	/* A pipe may name its events late. */
	if (UNLIKELY(reclaim->covered_events != recording->events.count)) {
		reclaim->coverage = reclaim_coverage(resolved->stream);
		reclaim->covered_events = recording->events.count;
	}
	scope_check_observe(&reclaim->check, resolved);
	return is_sample && resolved->format && feed_sample(reclaim, resolved);
}

void reclaim_carry(struct reclaim *reclaim, struct compaction *compaction)
{
	pairing_carry(reclaim->pairing, compaction);
	/* These point into formats, which do not outlast a compaction. */
	vec_free(&reclaim->events);
	map_free(&reclaim->texts_by_value);
}

void reclaim_finish(struct reclaim *reclaim)
{
	pairing_finish(reclaim->pairing);
	note_coverage(reclaim);
}
