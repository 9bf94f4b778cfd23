#include "auxtrace/playlist.h"

#include <linux/perf_event.h>

#include "auxtrace/playback.h"
#include "config.h"

enum { LONGEST_SEQUEL = 256 << 20 };

struct waiting_fragment {
	struct fragment fragment;
	uint64_t number; /* among the AUX records; UINT64_MAX if it has none */
	struct waiting_fragment *next;
};

/* The fragments of one ring, which play one after another. */
struct lane {
	struct waiting_fragment *first, *last;
	struct playback *playback; /* of the first, once its bytes are there */
};

struct playlist {
	struct trace_context context;
	struct map lanes_by_key;
	VEC(struct lane *) busy_lanes;
	uint64_t announced, passed; /* counts of AUX records */
	uint64_t format_flags;      /* of the latest one */
	bool has_ended;
	size_t delivered; /* of the queued events */
};

#define UNANNOUNCED_LANE (UINT64_C(1) << 63)

struct playlist *playlist_new(struct recording *recording, struct machine *machine,
			      const struct itrace_options *options, struct trace_ledger *ledger)
{
	struct playlist *playlist = NEW(struct playlist);
	struct trace_context *context = &playlist->context;

	context->machine = machine;
	context->ledger = ledger;
	context->store.recording = recording;
	trace_metadata_read(&context->metadata, recording, options);
	synth_init(&context->synth, recording, &context->metadata, options);
	return playlist;
}

static void drop_first(struct lane *lane)
{
	struct waiting_fragment *first = lane->first;

	lane->first = first->next;
	free(first);
}

void playlist_free(struct playlist *playlist)
{
	if (!playlist)
		return;
	for (struct map_entry *entry = NULL; (entry = map_next(&playlist->lanes_by_key, entry));) {
		struct lane *lane = entry->value.pointer;

		playback_free(lane->playback);
		while (lane->first)
			drop_first(lane);
		free(lane);
	}
	map_free(&playlist->lanes_by_key);
	vec_free(&playlist->busy_lanes);
	map_free(&playlist->context.running);
	etm_pool_free(&playlist->context.workers);
	synth_free(&playlist->context.synth);
	store_free(&playlist->context.store);
	trace_metadata_free(&playlist->context.metadata);
	free(playlist);
}

static void enqueue(struct playlist *playlist, const struct fragment *fragment)
{
	uint64_t key = store_stream_key(&playlist->context.store, fragment);
	union map_value *slot = map_slot(&playlist->lanes_by_key,
					 key | (fragment->unannounced ? UNANNOUNCED_LANE : 0));
	struct waiting_fragment *waiting = NEW(struct waiting_fragment);

	if (!slot->pointer)
		slot->pointer = NEW(struct lane);
	struct lane *lane = slot->pointer;

	waiting->fragment = *fragment;
	waiting->number = fragment->unannounced ? UINT64_MAX : playlist->announced++;
	if (!lane->first)
		vec_push(&playlist->busy_lanes, lane);
	*(lane->first ? &lane->last->next : &lane->first) = waiting;
	lane->last = waiting;
}

static void announce_fragment(struct playlist *playlist, const struct event *event)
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
		fragment.size = playlist->context.metadata.type == TRACE_CORESIGHT
					? MIN(aux->size, aux->offset)
					: 0;
		fragment.offset -= fragment.size;
	}
	playlist->format_flags = aux->flags & PERF_AUX_FLAG_PMU_FORMAT_TYPE_MASK;
	enqueue(playlist, &fragment);
}

static void enqueue_unannounced(void *context, const struct aux_buffer *buffer)
{
	struct playlist *playlist = context;

	if (trace_is_padding(buffer->data))
		return;
	enqueue(playlist,
		&(struct fragment){.time = TIME_UNKNOWN,
				   .cpu = buffer->cpu,
				   .pid = ID_UNKNOWN,
				   .tid = buffer->tid,
				   .unannounced = buffer->data.data,
				   .reference = buffer->reference,
				   .offset = MIN(buffer->offset, ~(uint64_t)buffer->data.size),
				   .size = buffer->data.size,
				   .flags = playlist->format_flags});
}

/* Now that all AUX records are known, so are the buffers that none of them announces. */
static void find_unannounced(struct playlist *playlist)
{
	struct trace_store *store = &playlist->context.store;

	vec_each(fragment, &playlist->context.ledger->fragments)
		store_announce(store, fragment);
	vec_each(lane, &playlist->busy_lanes)
		for (const struct waiting_fragment *waiting = (*lane)->first; waiting;
		     waiting = waiting->next)
			store_announce(store, &waiting->fragment);
	store_each_unannounced(store, enqueue_unannounced, playlist);
}

void playlist_announce(struct playlist *playlist, const struct event *event)
{
	if (!event) {
		playlist->has_ended = true;
		find_unannounced(playlist);
	} else if (event->type == EVENT_AUX) {
		announce_fragment(playlist, event);
	} else if (event->type == EVENT_AUX_HARDWARE_ID) {
		trace_metadata_set_hardware_id(&playlist->context.metadata, event);
	}
}

static void set_running(struct trace_context *context, int32_t cpu, int32_t pid, int32_t tid)
{
	if (cpu != ID_UNKNOWN)
		map_slot(&context->running, (uint32_t)cpu)->number =
			map_key_pair((uint32_t)pid, (uint32_t)tid);
}

static void let_pass(struct playlist *playlist, const struct event *event)
{
	struct trace_context *context = &playlist->context;
	const struct switch_event *change = &event->context_switch;

	if (event->time != TIME_UNKNOWN)
		context->now = MAX(context->now, event->time);
	playlist->passed += event->type == EVENT_AUX;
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

/* Whether all of the lane's first fragment belongs before `next`. */
static bool is_due(const struct playlist *playlist, const struct lane *lane,
		   const struct event *next)
{
	return !next || (next->type == EVENT_AUX && lane->first->number == playlist->passed);
}

/* Trace before this time comes before `next`. */
static uint64_t time_limit(const struct event *next)
{
	return next && next->time != TIME_UNKNOWN ? next->time : 0;
}

/* The lane whose turn it is, if that is before `next`. */
static struct lane **earliest_lane(struct playlist *playlist, const struct event *next)
{
	uint64_t limit = time_limit(next), earliest_time = 0;
	struct lane **earliest = NULL;

	vec_each(slot, &playlist->busy_lanes) {
		struct lane *lane = *slot;
		bool due = is_due(playlist, lane, next);

		/* In a pipe, the bytes can come after their AUX record. */
		if (!lane->playback &&
		    (due || playlist->has_ended ||
		     store_reaches(&playlist->context.store, &lane->first->fragment)))
			lane->playback = playback_new(&playlist->context, &lane->first->fragment,
						      sequel_size(&playlist->context, lane->first));
		if (!lane->playback)
			continue;
		if (lane->first->fragment.unannounced && playback_is_over(lane->playback))
			return slot;
		uint64_t time = playback_time(lane->playback);

		if ((due || (time < limit && !playback_is_over(lane->playback))) &&
		    (!earliest || time < earliest_time)) {
			earliest = slot;
			earliest_time = time;
		}
	}
	return earliest;
}

static void play(struct playlist *playlist, struct lane **slot)
{
	struct lane *lane = *slot;

	if (!playback_is_over(lane->playback)) {
		playback_advance(lane->playback);
		return;
	}
	playback_finish(lane->playback);
	drop_first(lane);
	if (!lane->first || !playback_continue(lane->playback, &lane->first->fragment)) {
		playback_free(lane->playback);
		lane->playback = NULL;
	}
	if (lane->first)
		return;
	memmove(slot, slot + 1,
		(size_t)(vec_last(&playlist->busy_lanes) - slot) * sizeof(struct lane *));
	playlist->busy_lanes.count--;
}

struct event *playlist_next(struct playlist *playlist, const struct event *next)
{
	struct synth *synth = &playlist->context.synth;

	while (playlist->delivered == synth->events.count) {
		struct lane **slot = earliest_lane(playlist, next);

		synth_clear(synth);
		playlist->delivered = 0;
		if (!slot) {
			if (next)
				let_pass(playlist, next);
			return NULL;
		}
		playlist->context.horizon =
			is_due(playlist, *slot, next) ? UINT64_MAX : time_limit(next);
		play(playlist, slot);
	}
	return &synth->events.items[playlist->delivered++];
}

bool playlist_check(const struct playlist *playlist, struct error *err)
{
	return !playlist->context.synth.lacks_time ||
	       error_set(
		       err,
		       "%s has trace without timestamps of the kernel's clock, so a period in time "
		       "cannot work; give one in instructions, as in --itrace=i100000i",
		       playlist->context.store.recording->path);
}
