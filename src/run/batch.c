#include "run/batch.h"

#include "run/event_choice.h"
#include "run/formats.h"
#include "run/session_state.h"
#include "run/stream.h"

enum {
	EVENT_BYTES = 1024, /* a batch of longer records or texts has fewer events */
	TEXT_BYTES = 256,
	READ_AS_EVENTS = 64, /* so that reading alone ends a batch too, and progress shows */
	PREFETCH_DISTANCE = 8,
};

static bool is_sample(const struct event *event)
{
	return event->type == EVENT_SAMPLE;
}

static bool has_stack(const struct session_options *options, const struct event *event)
{
	return event->sample.has & SAMPLE_UNSAMPLED ||
	       (!options->without_stacks &&
		(!options->only_chains || event->sample.has & SAMPLE_CALLCHAIN));
}

/* Whether a sample changes what the workers share, which is done with no batch in flight. */
static bool is_news(const struct session *session, struct stream *stream,
		    const struct sequenced_event *next)
{
	const struct event *event = next->event;

	return UNLIKELY(event->desc->index >= stream->kinds.count) ||
	       (event->desc->class == EVENT_CLASS_TRACEPOINT &&
		formats_would_learn(stream->formats, event)) ||
	       (UNLIKELY(!stream->arch) && !stream->recording->arch &&
		event->sample.has & (SAMPLE_CALLCHAIN | SAMPLE_USER_REGS) &&
		has_stack(&session->options, event) && guess_arch(next->thread->process));
}

static void take_news(struct session *session, struct stream *stream,
		      const struct sequenced_event *next)
{
	session_add_new_kinds(session, stream);
	if (!stream->arch && !stream->recording->arch && has_stack(&session->options, next->event))
		stream->arch = guess_arch(next->thread->process);
}

static inline void add_event(struct batch *batch, struct session *session,
			     const struct sequenced_event *next)
{
	struct stream *stream = batch->stream;
	const struct event *event = next->event;
	struct resolved_event *resolved = &batch->resolved.items[batch->resolved.count++];

	*resolved = (struct resolved_event){.event = event,
					    .stream = stream,
					    .thread = next->thread,
					    .mapped = next->mapped,
					    .comm = next->comm,
					    .kind = NO_ID,
					    .stack = EMPTY_STACK};
	if (LIKELY(is_sample(event))) {
		resolved->kind = stream->kinds.items[event->desc->index];
		resolved->is_unsampled = event_is_unsampled(event);
		resolved->period = event->sample.has & SAMPLE_PERIOD ? event->sample.period : 1;
		if (!next->is_chosen ||
		    (session->options.event && !session_chooses_event(session, resolved))) {
			resolved->event = NULL;
			return;
		}
		if (event->desc->class == EVENT_CLASS_TRACEPOINT)
			resolved->format = formats_admit(stream->formats, event);
	}
	if (UNLIKELY(session->is_stepwise)) {
		stream->mapped = next->mapped;
		return;
	}
	struct event *held = &batch->events.items[batch->events.count++];

	*held = *event;
	event_store_hold(&batch->store, held, stream->source->lasting);
	resolved->event = held;
	resolved->thread = event_store_snapshot(&batch->store, stream->machine, next->thread);
}

/* Returns how much of the batch the event takes, or 0 if it has to wait for the next. */
static inline size_t admit(struct batch *batch, struct session *session, bool *is_alone)
{
	const struct sequenced_event *next = &session->next;

	if (LIKELY(is_sample(next->event))) {
		if (UNLIKELY(is_news(session, batch->stream, next))) {
			if (!*is_alone)
				return 0;
			take_news(session, batch->stream, next);
		}
		*is_alone = false;
	} else if (next->event->type == EVENT_ACCOUNT && session->options.event) {
		return 1; /* in a copy, its other samples would seem never to be taken */
	}
	add_event(batch, session, next);
	return 1 + next->event->record.size / EVENT_BYTES;
}

static enum step take_events(struct batch *batch, struct session *session, size_t room,
			     bool is_alone)
{
	struct stream *stream = batch->stream;
	enum step last = STEP_EVENT;

	for (size_t used = 0, size; used < room; used += size) {
		enum step step =
			UNLIKELY(session->has_next)
				? STEP_EVENT
				: sequencer_next(&stream->sequencer, &session->next, &batch->err);

		if (LIKELY(step == STEP_EVENT)) {
			size = admit(batch, session, &is_alone);
			session->has_next = !size;
			if (!size)
				return STEP_SYNC;
		} else if (step == STEP_IDLE && !stream->source->is_stream) {
			size = READ_AS_EVENTS;
			last = STEP_IDLE;
		} else if (step == STEP_SYNC && is_alone) {
			size = 0;
		} else {
			return step;
		}
	}
	return last;
}

/* Text stays in the CPU's cache until it is written, and takes no more memory for deep stacks. */
static size_t room_for_text(struct session *session, const struct batch *used, size_t most_events)
{
	if (used->text.size)
		session->text_per_event = used->text.size / used->resolved.count;
	return MAX(most_events * TEXT_BYTES / MAX(session->text_per_event, TEXT_BYTES), 1);
}

enum fill_order batch_fill(struct batch *batch, struct session *session, size_t most_events,
			   bool is_alone)
{
	size_t room = session->is_stepwise ? 1 : room_for_text(session, batch, most_events);

	event_store_clear(&batch->store);
	batch->resolved.count = batch->events.count = batch->text.size = 0;
	vec_reserve(&batch->resolved, room);
	vec_reserve(&batch->events, room);
	if (is_alone && chain_memo_is_full(session->memo))
		chain_memo_clear(session->memo);
	struct stream *stream = batch->stream = session->streams.items[session->current];

	batch->step = take_events(batch, session, room, is_alone);
	batch->arch = stream->arch;
	batch->bytes_read = stream->source->bytes_read;
	/* Reading a stream may block, so all that came before is shown first. */
	if (batch->step > STEP_IDLE || (batch->step == STEP_IDLE && stream->source->is_stream) ||
	    chain_memo_is_full(session->memo))
		return FILL_ALONE;
	/* The processes that decode hardware trace end with the thread that started them. */
	return stream->recording->aux_info.size ? FILL_BY_CALLER : FILL_ANY;
}

static bool needs_resolving(const struct session *session, const struct resolved_event *resolved)
{
	return resolved->event && resolved->kind != NO_ID &&
	       has_stack(&session->options, resolved->event);
}

static void resolve_stacks(struct batch *batch, const struct worker *worker)
{
	struct resolved_event *all = batch->resolved.items;
	struct chain_key keys[PREFETCH_DISTANCE];
	size_t count = batch->resolved.count;

	batch->ips.count = 0;
	for (size_t ahead = 0; ahead < count + PREFETCH_DISTANCE; ahead++) {
		struct chain_key *key = &keys[ahead % PREFETCH_DISTANCE];
		size_t at = ahead - PREFETCH_DISTANCE;

		if (at < count && needs_resolving(worker->session, &all[at])) {
			all[at].first_ip = batch->ips.count;
			all[at].stack = resolver_run(worker->resolver, all[at].thread->process,
						     all[at].event, *key, &batch->ips);
		}
		if (ahead < count && needs_resolving(worker->session, &all[ahead]))
			*key = resolver_prepare(worker->resolver, all[ahead].thread->process,
						all[ahead].event);
	}
	for (size_t at = 0; batch->ips.count && at < count; at++)
		all[at].ips = batch->ips.items + all[at].first_ip;
}

static void print_events(struct batch *batch, struct worker *worker)
{
	struct session *session = worker->session;
	struct resolved_event *all = batch->resolved.items;
	size_t count = batch->resolved.count;

	if (!worker->printer)
		worker->printer = session->printer->fork(session->printer, &worker->sink);
	worker->sink.buf = batch->text;
	for (size_t at = 0; at < count; at++) {
		for (size_t far = 1; far <= 2 && at + far * PREFETCH_DISTANCE < count; far++)
			locations_prefetch_stack(session->locations,
						 all[at + far * PREFETCH_DISTANCE].stack, far == 1);
		all[at].worker = worker;
		if (all[at].event && session_chooses_code(session, &all[at]))
			worker->printer->print(worker->printer, &all[at]);
	}
	batch->text = worker->sink.buf;
	worker->sink.buf = (struct buf){0};
}

/* Not inlined, so that a profile shows what share of a job can run side by side. */
__attribute__((noinline)) void batch_work(struct batch *batch, struct worker *worker)
{
	resolver_enter(worker->resolver, batch->stream->machine, batch->stream->recording,
		       batch->arch);
	resolve_stacks(batch, worker);
	if (worker->session->printer)
		print_events(batch, worker);
}

void batch_free(struct batch *batch)
{
	event_store_free(&batch->store);
	vec_free(&batch->resolved);
	vec_free(&batch->events);
	vec_free(&batch->ips);
	buf_free(&batch->text);
}

void worker_init(struct worker *worker, struct session *session)
{
	const struct session_options *options = &session->options;

	*worker = (struct worker){
		session,
		resolver_new(&(struct resolver_options){
			session->locations, session->calls, session->memo, options->raw_callchains,
			options->is_live, options->wants_ips || options->is_live}),
		.sink = {.holds_all = true,
			 .has_colour = session->out && session->out->has_colour}};
}

void worker_free(struct worker *worker)
{
	worker->session->unknown_values += worker->unknown_values;
	if (worker->printer)
		worker->printer->finish(worker->printer);
	buf_free(&worker->sink.buf);
	resolver_free(worker->resolver);
}
