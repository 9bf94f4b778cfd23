#include "analysis/spans/span.h"

#include "base/clock.h"
#include "base/spool.h"
#include "event/scope.h"
#include "source/prescan.h"

enum { DEEPEST_NESTING = 1024 };

/* The user's struct follows it. */
struct node {
	struct span_key key;
	struct node *outer; /* or the next unused one */
	uint64_t serial;
	uint64_t gaps_before;
	bool is_sampled;
	struct span span;
};

/*
 * sonde's recorder asks a ring that fell silent for its losses within a tenth of a second. So a
 * reader that has caught up with it, and has then waited this long, has heard of them all.
 */
#define PATIENCE_NS (400 * NS_PER_MS)

/* A span or text follows it. */
struct held {
	uint64_t end;    /* of a span that a loss could spoil; otherwise 0 */
	uint64_t waited; /* the reader's total when this came */
	struct sink *sink;
	uint64_t text_size;
};

struct pairing {
	struct pairing_options options;
	struct map innermost; /* a node, by owner */
	struct node *unused;
	struct arena arena;
	uint64_t serial, gaps;
	const struct stream *stream;
	uint64_t latest_sample, sample_before; /* their times; the second is before this event */

	/* A pipe may tell of a loss late, so spans wait in order until each CPU was heard. */
	struct spool queue;
	struct loss_tracker tracker;
	bool knows_losses;
	size_t cpu_count;               /* 0 when unknown */
	uint64_t waited, waiting_since; /* for input; the second may be 0 */
};

const char *const span_status_names[SPAN_STATUS_COUNT] = {"ok", "no_begin", "no_end", "crosses_gap",
							  "untimed"};

bool span_passes(const struct span *span, const struct filter *filter,
		 const struct session *session)
{
	struct event first;

	first.type = EVENT_SAMPLE;
	first.time = span->start;
	first.cpu = span->cpu;
	first.pid = span->pid;
	first.tid = span->tid;
	return filter_passes_sample(filter, &first, session_comm(session, span->comm),
				    session_locations(session), span->origin);
}

bool span_choose(struct span_choice *choice, const struct session *session, const struct span *span)
{
	if (!span_passes(span, &choice->filter, session))
		return false;
	if (span->status == SPAN_OK) {
		bool is_short = span_duration(span) < choice->min_latency;

		choice->too_short += is_short;
		return !is_short;
	}
	choice->out_of_scope += span->leaves_scope;
	choice->hidden_incomplete += choice->min_latency != 0;
	return !choice->min_latency;
}

static struct node *node_of(const struct span *span)
{
	return CONTAINER_OF(span, struct node, span);
}

struct pairing *pairing_new(const struct pairing_options *options)
{
	struct pairing *pairing = NEW(struct pairing);

	pairing->options = *options;
	return pairing;
}

void pairing_free(struct pairing *pairing)
{
	map_free(&pairing->innermost);
	arena_free(&pairing->arena);
	loss_tracker_free(&pairing->tracker);
	spool_free(&pairing->queue);
	free(pairing);
}

static void unlink_node(struct pairing *pairing, const struct node *node)
{
	union map_value *slot = map_find(&pairing->innermost, node->key.owner);
	struct node *inner = slot->pointer;

	if (inner != node) {
		while (inner->outer != node)
			inner = inner->outer;
		inner->outer = node->outer;
	} else if (node->outer) {
		slot->pointer = node->outer;
	} else {
		map_remove(&pairing->innermost, node->key.owner);
	}
}

static void let_go(struct pairing *pairing, struct span *span)
{
	if (span->status == SPAN_OK &&
	    loss_windows_meet(&pairing->tracker.losses, span->start, span->end))
		span->status = SPAN_CROSSES_GAP;
	pairing->options.deliver(pairing->options.context, span);
}

static bool is_settled(struct pairing *pairing, const struct held *held)
{
	struct loss_tracker *tracker = &pairing->tracker;

	if (pairing->knows_losses || !held->end ||
	    (pairing->cpu_count && tracker->cpus.count >= pairing->cpu_count &&
	     tracker->heard_until >= held->end))
		return true;
	if (!pairing->stream->recording->by_sonde || pairing->waited - held->waited < PATIENCE_NS)
		return false;
	loss_tracker_close(tracker);
	return true;
}

static void let_settled_go(struct pairing *pairing)
{
	for (; pairing->queue.count; spool_pop(&pairing->queue)) {
		struct held *held = spool_peek(&pairing->queue);

		if (!is_settled(pairing, held))
			return;
		if (held->sink) {
			buf_put(&held->sink->buf, held + 1, held->text_size);
			sink_commit(held->sink);
		} else {
			let_go(pairing, (struct span *)(held + 1));
		}
	}
}

static void hold(struct pairing *pairing, struct held head, const void *data, size_t size)
{
	struct held *held = spool_push(&pairing->queue, sizeof(head) + size);

	*held = head;
	memcpy(held + 1, data, size);
}

static void deliver(struct pairing *pairing, struct node *node)
{
	struct span *span = &node->span;
	struct held head = {.end = span->status == SPAN_OK ? span->end : 0,
			    .waited = pairing->waited};

	span->listed_at = span->end != TIME_UNKNOWN ? span->end : pairing->sample_before;
	if (!pairing->queue.count && is_settled(pairing, &head))
		let_go(pairing, span);
	else
		hold(pairing, head, span, pairing->options.span_size);
	unlink_node(pairing, node);
	node->outer = pairing->unused;
	pairing->unused = node;
}

/* Begins without ends must not make every search long. */
static void limit_nesting(struct pairing *pairing, struct node *node)
{
	size_t depth = 1;

	for (; node->outer; node = node->outer)
		depth++;
	if (depth > DEEPEST_NESTING)
		deliver(pairing, node);
}

struct span *pairing_join(struct pairing *pairing, const struct resolved_event *resolved,
			  struct span_key key)
{
	const struct event *event = resolved->event;
	size_t size = offsetof(struct node, span) + pairing->options.span_size;
	union map_value *slot = map_slot(&pairing->innermost, key.owner);
	struct node *node = pairing->unused;

	if (node) {
		pairing->unused = node->outer;
		memset(node, 0, size);
	} else {
		node = arena_alloc(&pairing->arena, size);
	}
	node->key = key;
	node->outer = slot->pointer;
	node->serial = pairing->serial++;
	node->gaps_before = pairing->gaps;
	node->is_sampled = event_is_sampled(event->desc, resolved->period);
	node->span = (struct span){
		.start = TIME_UNKNOWN,
		.end = TIME_UNKNOWN,
		.cpu = event->cpu,
		.pid = event->pid,
		.tid = event->tid,
		.comm = resolved->comm,
		.stack = event->sample.has & SAMPLE_CALLCHAIN ? resolved->stack : NO_ID,
		.origin = resolved->stack,
		.stream = resolved->stream->index,
		.status = SPAN_NO_BEGIN,
	};
	slot->pointer = node;
	limit_nesting(pairing, node);
	return &node->span;
}

struct span *pairing_begin(struct pairing *pairing, const struct resolved_event *resolved,
			   struct span_key key)
{
	struct span *span = pairing_join(pairing, resolved, key);

	span->start = resolved->event->time;
	span->status = SPAN_NO_END;
	return span;
}

struct span *pairing_find(const struct pairing *pairing, struct span_key key)
{
	for (struct node *node = map_get(&pairing->innermost, key.owner); node; node = node->outer)
		if (node->key.tag == key.tag)
			return &node->span;
	return NULL;
}

struct span *pairing_innermost(const struct pairing *pairing, uint64_t owner)
{
	struct node *node = map_get(&pairing->innermost, owner);

	return node ? &node->span : NULL;
}

struct span *span_outer(const struct span *span)
{
	struct node *outer = node_of(span)->outer;

	return outer ? &outer->span : NULL;
}

/* With several ranges of --time, what lies between them was left out. */
static bool leaves_its_range(const struct filter *filter, const struct span *span)
{
	if (!filter || filter->times.count < 2)
		return false;
	vec_each(range, &filter->times)
		if (range->first <= span->start && span->end <= range->last)
			return false;
	return true;
}

static bool crosses_gap(struct pairing *pairing, const struct node *node,
			const struct resolved_event *resolved)
{
	const struct event *end = resolved->event;
	const struct span *span = &node->span;

	return node->gaps_before != pairing->gaps || end->time < span->start || node->is_sampled ||
	       event_is_sampled(end->desc, resolved->period) || span->leaves_scope ||
	       leaves_its_range(session_options(pairing->options.session)->filter, span);
}

uint64_t pairing_end(struct pairing *pairing, struct span *span,
		     const struct resolved_event *resolved)
{
	span->end = resolved->event->time;
	if (span->status == SPAN_NO_END)
		span->status =
			crosses_gap(pairing, node_of(span), resolved) ? SPAN_CROSSES_GAP : SPAN_OK;
	if (span->status == SPAN_OK && span->end == TIME_UNKNOWN)
		span->status = SPAN_UNTIMED;
	uint64_t duration = span_duration(span);

	deliver(pairing, node_of(span));
	return duration;
}

void pairing_abandon(struct pairing *pairing, struct span_key key)
{
	struct span *span = pairing_find(pairing, key);

	if (span)
		deliver(pairing, node_of(span));
}

static int by_age(const void *a, const void *b)
{
	return COMPARE((*(struct node *const *)a)->serial, (*(struct node *const *)b)->serial);
}

void pairing_finish(struct pairing *pairing)
{
	SCOPED_VEC VEC(struct node *) open = {0};

	for (struct map_entry *entry = NULL; (entry = map_next(&pairing->innermost, entry));)
		for (struct node *node = entry->value.pointer; node; node = node->outer)
			vec_push(&open, node);
	vec_sort(&open, by_age);
	pairing->sample_before = pairing->latest_sample;
	vec_each(node, &open)
		deliver(pairing, *node);
	loss_tracker_close(&pairing->tracker);
	pairing->knows_losses = true;
	let_settled_go(pairing);
}

bool pairing_is_holding(const struct pairing *pairing)
{
	return pairing->queue.count;
}

void pairing_begin_wait(struct pairing *pairing)
{
	pairing->waiting_since = pairing_is_holding(pairing) ? clock_now_ns() : 0;
}

void pairing_end_wait(struct pairing *pairing)
{
	/* A quicker read found input. In a slower one we were stopped, and not the source. */
	const uint64_t shortest_wait = 5 * NS_PER_MS, longest_wait = 100 * NS_PER_MS;
	uint64_t waited = pairing->waiting_since ? clock_now_ns() - pairing->waiting_since : 0;

	pairing->waiting_since = 0;
	if (waited < shortest_wait)
		return;
	pairing->waited += MIN(waited, longest_wait);
	let_settled_go(pairing);
}

static uint64_t carry_span(void *compaction, struct span *span)
{
	span->comm = compaction_carry_name(compaction, span->comm);
	span->origin = compaction_carry_stack(compaction, span->origin);
	if (span->stack != NO_ID)
		span->stack = compaction_carry_stack(compaction, span->stack);
	return 0;
}

/* Most of the queue may be in a file, so each goes round once. */
static void visit_waiting(struct pairing *pairing, uint64_t (*visit)(void *, struct span *),
			  void *context)
{
	for (size_t left = pairing->queue.count; left--; spool_pop(&pairing->queue)) {
		struct held *held = spool_peek(&pairing->queue);

		if (!held->sink)
			visit(context, (struct span *)(held + 1));
		hold(pairing, *held, held + 1,
		     held->sink ? held->text_size : pairing->options.span_size);
	}
}

void pairing_carry(struct pairing *pairing, struct compaction *compaction)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&pairing->innermost, entry));)
		for (struct node *node = entry->value.pointer; node; node = node->outer)
			carry_span(compaction, &node->span);
	visit_waiting(pairing, carry_span, compaction);
}

void pairing_renew(struct pairing *pairing, uint64_t (*renew)(void *context, struct span *span),
		   void *context)
{
	struct map old = pairing->innermost;

	pairing->innermost = (struct map){0};
	for (struct map_entry *entry = NULL; (entry = map_next(&old, entry));) {
		struct node *innermost = entry->value.pointer;

		for (struct node *node = innermost; node; node = node->outer)
			node->key.owner = renew(context, &node->span);
		map_slot(&pairing->innermost, innermost->key.owner)->pointer = innermost;
	}
	map_free(&old);
	visit_waiting(pairing, renew, context);
}

void pairing_defer_text(struct pairing *pairing, struct sink *sink, size_t start)
{
	size_t size = sink->buf.size - start;

	if (!pairing->queue.count || !size)
		return;
	hold(pairing, (struct held){.sink = sink, .text_size = size}, sink->buf.data + start, size);
	sink->buf.size = start;
}

static void enter_recording(struct pairing *pairing, const struct stream *stream)
{
	pairing_finish(pairing);
	const struct prescan_result *ahead = prescan(stream->source);

	loss_tracker_free(&pairing->tracker);
	pairing->tracker = (struct loss_tracker){0};
	pairing->stream = stream;
	pairing->cpu_count = scope_of(stream->recording).cpus_online;
	pairing->knows_losses = ahead;
	if (ahead)
		loss_windows_add_all(&pairing->tracker.losses, &ahead->losses);
}

bool pairing_observe(struct pairing *pairing, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;
	struct node *node;

	if (UNLIKELY(resolved->stream != pairing->stream))
		enter_recording(pairing, resolved->stream);
	/* A begin that the kernel held does not show that its CPU's ring had room. */
	if (!pairing->knows_losses &&
	    (event->type != EVENT_SAMPLE || !(event->sample.has & SAMPLE_ONLY_BEGINS))) {
		loss_tracker_observe(&pairing->tracker, event, resolved->stream->recording);
		let_settled_go(pairing);
	}
	pairing->sample_before = pairing->latest_sample;
	if (LIKELY(event->type == EVENT_SAMPLE &&
		   (event->time != TIME_UNKNOWN || event->desc->has_ticks))) {
		pairing->latest_sample = event->time;
		return true;
	}
	if (event_loses_samples(event))
		pairing->gaps++;
	if (event->type == EVENT_EXIT && pairing->options.by_thread)
		while ((node = map_get(&pairing->innermost, span_thread(event))))
			deliver(pairing, node);
	return false;
}
