/* Some events in a row, on their way from the sequencer through a worker to the caller. */
#pragma once

#include "base/paging.h"
#include "run/session.h"
#include "stack/resolver.h"

struct batch {
	/* The sequencer's part. */
	struct stream *stream;
	const struct arch *arch;
	VEC(struct resolved_event) resolved;
	VEC(struct event) events;           /* room for each of them */
	VEC(struct routine_sample) routine; /* those that the worker fills in */
	struct event_store store;
	enum step step; /* what follows its events: STEP_EVENT if simply more */
	struct error err;
	uint64_t bytes_read;
	struct paging paging;

	/* The worker's. */
	address_list ips;
	struct buf text;
	size_t printed; /* how many events that is of */
};

/* What one thread needs to work on batches. */
struct worker {
	struct session *session;
	struct resolver *resolver;
	struct script_printer *printer; /* NULL unless the workers print */
	struct sink sink;
	uint64_t unknown_values; /* tracepoint messages that had one */
};

/* Field by field: a struct that is built and then copied stalls the CPU. */
static inline void begin_resolving(struct resolved_event *resolved, struct stream *stream,
				   const struct sequenced_event *next)
{
	const struct event *event = next->event;
	bool is_sample = event->type == EVENT_SAMPLE;

	memset(resolved, 0, sizeof(*resolved));
	resolved->event = event;
	resolved->stream = stream;
	resolved->thread = next->thread;
	resolved->mapped = next->mapped;
	resolved->comm = next->comm;
	resolved->kind = is_sample ? stream->kinds.items[event->desc->index] : NO_ID;
	resolved->samples = !event_is_unsampled(event);
	resolved->period =
		is_sample && event->sample.has & SAMPLE_PERIOD ? event->sample.period : 1;
}

static inline bool has_stack(const struct session_options *options, const struct event *event)
{
	return event->sample.has & SAMPLE_UNSAMPLED ||
	       (!options->without_stacks &&
		(!options->only_chains || event->sample.has & SAMPLE_CALLCHAIN));
}

/*
 * The serial step. `is_alone` says that no earlier batch is in flight. True if the next must be
 * filled so, by the thread that takes the results.
 */
bool batch_fill(struct batch *batch, struct session *session, size_t most_events, bool is_alone);

/* The parallel step: resolves stacks and prints. */
void batch_work(struct batch *batch, struct worker *worker);

void batch_free(struct batch *batch);

void worker_init(struct worker *worker, struct session *session);
void worker_free(struct worker *worker);
