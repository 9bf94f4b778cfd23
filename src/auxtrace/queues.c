#include "auxtrace/queues.h"

#include <linux/perf_event.h>

#include "auxtrace/fragment_decoder.h"
#include "config.h"

enum { LONGEST_SEQUEL = 256 << 20 };

struct waiting_fragment {
	struct fragment fragment;
	uint64_t number; /* among the AUX records; UINT64_MAX if it has none */
	struct waiting_fragment *next;
};

/* The fragments of one ring, which are decoded one after another. */
struct aux_queue {
	struct waiting_fragment *first, *last;
	struct fragment_decoder *decoder; /* of the first, once its bytes are there */
};

struct aux_queues {
	struct trace_context context;
	struct map by_key;
	VEC(struct aux_queue *) busy;
	uint64_t announced, passed; /* counts of AUX records */
	uint64_t format_flags;      /* of the latest one */
	bool has_ended;
	size_t delivered; /* of the queued events */
};

#define UNANNOUNCED_QUEUE (UINT64_C(1) << 63)

struct aux_queues *aux_queues_new(struct recording *recording, struct machine *machine,
				  const struct itrace_options *options, struct aux_stats *stats)
{
	struct aux_queues *queues = NEW(struct aux_queues);
	struct trace_context *context = &queues->context;

	context->machine = machine;
	context->stats = stats;
	context->store.recording = recording;
	trace_metadata_read(&context->metadata, recording, options);
	synth_init(&context->synth, recording, &context->metadata, options);
	return queues;
}

static void drop_first(struct aux_queue *queue)
{
	struct waiting_fragment *first = queue->first;

	queue->first = first->next;
	free(first);
}

void aux_queues_free(struct aux_queues *queues)
{
	if (!queues)
		return;
	for (struct map_entry *entry = NULL; (entry = map_next(&queues->by_key, entry));) {
		struct aux_queue *queue = entry->value.pointer;

		fragment_decoder_free(queue->decoder);
		while (queue->first)
			drop_first(queue);
		free(queue);
	}
	map_free(&queues->by_key);
	vec_free(&queues->busy);
	map_free(&queues->context.running);
	etm_pool_free(&queues->context.workers);
	synth_free(&queues->context.synth);
	store_free(&queues->context.store);
	vec_free(&queues->context.metadata.units);
	free(queues);
}

static void enqueue(struct aux_queues *queues, const struct fragment *fragment)
{
	uint64_t key = store_stream_key(&queues->context.store, fragment);
	union map_value *slot =
		map_slot(&queues->by_key, key | (fragment->unannounced ? UNANNOUNCED_QUEUE : 0));
	struct waiting_fragment *waiting = NEW(struct waiting_fragment);

	if (!slot->pointer)
		slot->pointer = NEW(struct aux_queue);
	struct aux_queue *queue = slot->pointer;

	waiting->fragment = *fragment;
	waiting->number = fragment->unannounced ? UINT64_MAX : queues->announced++;
	if (!queue->first)
		vec_push(&queues->busy, queue);
	*(queue->first ? &queue->last->next : &queue->first) = waiting;
	queue->last = waiting;
}

static void announce_fragment(struct aux_queues *queues, const struct event *event)
{
	const struct aux_event *aux = &event->aux;
	struct fragment fragment = {.time = event->time,
				    .cpu = event->cpu,
				    .pid = event->pid,
				    .tid = event->tid,
				    .offset = aux->offset,
				    .size = MIN(aux->size, ~aux->offset),
				    .flags = aux->flags};

	/*
	 * In snapshot mode the offset marks the end. Only CoreSight's drivers say something true
	 * about the size then; the snapshots of the others are decoded whole.
	 */
	if (aux->flags & PERF_AUX_FLAG_OVERWRITE) {
		fragment.size = queues->context.metadata.type == TRACE_CORESIGHT
					? MIN(aux->size, aux->offset)
					: 0;
		fragment.offset -= fragment.size;
	}
	queues->format_flags = aux->flags & PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK;
	enqueue(queues, &fragment);
}

static void enqueue_unannounced(void *context, const struct aux_buffer *buffer)
{
	struct aux_queues *queues = context;

	if (trace_is_padding(buffer->data))
		return;
	enqueue(queues,
		&(struct fragment){.time = TIME_UNKNOWN,
				   .cpu = buffer->cpu,
				   .pid = ID_UNKNOWN,
				   .tid = buffer->tid,
				   .unannounced = buffer->data.data,
				   .reference = buffer->reference,
				   .offset = MIN(buffer->offset, ~(uint64_t)buffer->data.size),
				   .size = buffer->data.size,
				   .flags = queues->format_flags});
}

/* Now that all AUX records are known, so are the buffers that none of them announces. */
static void find_unannounced(struct aux_queues *queues)
{
	struct trace_store *store = &queues->context.store;

	vec_each(fragment, &queues->context.stats->fragments)
		store_announce(store, fragment);
	vec_each(queue, &queues->busy)
		for (const struct waiting_fragment *waiting = (*queue)->first; waiting;
		     waiting = waiting->next)
			store_announce(store, &waiting->fragment);
	store_each_unannounced(store, enqueue_unannounced, queues);
}

void aux_queues_announce(struct aux_queues *queues, const struct event *event)
{
	if (!event) {
		queues->has_ended = true;
		find_unannounced(queues);
	} else if (event->type == EVENT_AUX) {
		announce_fragment(queues, event);
	} else if (event->type == EVENT_AUX_HARDWARE_ID) {
		trace_metadata_set_hardware_id(&queues->context.metadata, event);
	}
}

static void set_running(struct trace_context *context, int32_t cpu, int32_t pid, int32_t tid)
{
	if (cpu != ID_UNKNOWN)
		map_slot(&context->running, (uint32_t)cpu)->number =
			map_key_pair((uint32_t)pid, (uint32_t)tid);
}

static void let_pass(struct aux_queues *queues, const struct event *event)
{
	struct trace_context *context = &queues->context;
	const struct switch_event *change = &event->context_switch;

	if (event->time != TIME_UNKNOWN)
		context->now = MAX(context->now, event->time);
	queues->passed += event->type == EVENT_AUX;
	if (event->type == EVENT_SWITCH && change->out && change->other_tid != ID_UNKNOWN)
		set_running(context, event->cpu, change->other_pid, change->other_tid);
	else if (event->type == EVENT_SWITCH && !change->out)
		set_running(context, event->cpu, event->pid, event->tid);
	else if (event->type == EVENT_GAP)
		synth_forget_threads(&context->synth); /* AUX records may be among the lost */
}

/* Whether the file has all of a fragment that is announced. */
static bool is_whole(struct trace_store *store, const struct fragment *fragment,
		     bool *starts_afresh)
{
	struct held_trace trace = {0};
	bool is_held = store_claim(store, fragment, fragment->offset,
				   fragment->offset + fragment->size, &trace) &&
		       trace.bytes.size == fragment->size;

	*starts_afresh = is_held && fragment->size && intel_pt_starts_afresh(trace.bytes);
	buf_free(&trace.joined);
	return is_held && fragment->size;
}

/*
 * A decoder is reset between fragments. Only Intel PT needs an exception: where a fragment has no
 * synchronization point at its start, and follows the one before with no flag and no byte between.
 */
static uint64_t sequel_size(struct trace_context *context, const struct waiting_fragment *first)
{
	uint64_t size = 0;
	bool starts_afresh;

	if (!HAVE_LIBIPT || context->metadata.type != TRACE_INTEL_PT ||
	    first->fragment.unannounced || !first->next || context->synth.options.flags_only ||
	    !is_whole(&context->store, &first->fragment, &starts_afresh))
		return 0;
	for (const struct waiting_fragment *last = first; last->next && size < LONGEST_SEQUEL;
	     last = last->next) {
		const struct fragment *next = &last->next->fragment;

		if (last->fragment.flags || next->flags & PERF_AUX_FLAG_PARTIAL ||
		    next->offset != last->fragment.offset + last->fragment.size ||
		    !is_whole(&context->store, next, &starts_afresh) || starts_afresh)
			break;
		size += next->size;
	}
	return size;
}

/* Whether all of the queue's first fragment belongs before `next`. */
static bool is_due(const struct aux_queues *queues, const struct aux_queue *queue,
		   const struct event *next)
{
	return !next || (next->type == EVENT_AUX && queue->first->number == queues->passed);
}

/* Trace before this time comes before `next`. */
static uint64_t time_limit(const struct event *next)
{
	return next && next->time != TIME_UNKNOWN ? next->time : 0;
}

/* The queue whose turn it is, if that is before `next`. */
static struct aux_queue **earliest_queue(struct aux_queues *queues, const struct event *next)
{
	uint64_t limit = time_limit(next), earliest_time = 0;
	struct aux_queue **earliest = NULL;

	vec_each(slot, &queues->busy) {
		struct aux_queue *queue = *slot;
		bool due = is_due(queues, queue, next);

		/* In a pipe, the bytes can come after their AUX record. */
		if (!queue->decoder &&
		    (due || queues->has_ended ||
		     store_reaches(&queues->context.store, &queue->first->fragment)))
			queue->decoder =
				fragment_decoder_new(&queues->context, &queue->first->fragment,
						     sequel_size(&queues->context, queue->first));
		if (!queue->decoder)
			continue;
		if (queue->first->fragment.unannounced && fragment_decoder_is_over(queue->decoder))
			return slot;
		uint64_t time = fragment_decoder_time(queue->decoder);

		if ((due || (time < limit && !fragment_decoder_is_over(queue->decoder))) &&
		    (!earliest || time < earliest_time)) {
			earliest = slot;
			earliest_time = time;
		}
	}
	return earliest;
}

static void decode_some(struct aux_queues *queues, struct aux_queue **slot)
{
	struct aux_queue *queue = *slot;

	if (!fragment_decoder_is_over(queue->decoder)) {
		fragment_decoder_advance(queue->decoder);
		return;
	}
	fragment_decoder_finish(queue->decoder);
	drop_first(queue);
	if (!queue->first || !fragment_decoder_continue(queue->decoder, &queue->first->fragment)) {
		fragment_decoder_free(queue->decoder);
		queue->decoder = NULL;
	}
	if (queue->first)
		return;
	memmove(slot, slot + 1,
		(size_t)(vec_last(&queues->busy) - slot) * sizeof(struct aux_queue *));
	queues->busy.count--;
}

struct event *aux_queues_next(struct aux_queues *queues, const struct event *next)
{
	struct synth *synth = &queues->context.synth;

	while (queues->delivered == synth->events.count) {
		struct aux_queue **slot = earliest_queue(queues, next);

		synth_clear(synth);
		queues->delivered = 0;
		if (!slot) {
			if (next)
				let_pass(queues, next);
			return NULL;
		}
		queues->context.horizon =
			is_due(queues, *slot, next) ? UINT64_MAX : time_limit(next);
		decode_some(queues, slot);
	}
	return &synth->events.items[queues->delivered++];
}

bool aux_queues_check(const struct aux_queues *queues, struct error *err)
{
	if (!queues->context.synth.lacks_time)
		return true;
	return error_set(
		err,
		"%s has trace without timestamps of the kernel's clock, so a period in time "
		"cannot work; give one in instructions, as in --itrace=i100000i",
		queues->context.store.recording->path);
}
