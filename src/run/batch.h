/* Some events in a row, on their way from the sequencer through a worker to the caller. */
#pragma once

#include "run/session.h"
#include "sequence/held_event.h"
#include "stack/resolver.h"

struct batch {
	/* The sequencer's part. */
	struct stream *stream;
	const struct arch *arch;
	VEC(struct resolved_event) resolved;
	VEC(struct event) events;
	struct event_store store;
	enum step step; /* what follows its events: STEP_EVENT if simply more */
	struct error err;
	uint64_t bytes_read;

	/* The worker's. */
	address_list ips;
	struct buf text;
};

/* What one thread needs to work on batches. */
struct worker {
	struct session *session;
	struct resolver *resolver;
	struct script_printer *printer; /* NULL unless the workers print */
	struct sink sink;
	uint64_t unknown_values; /* tracepoint messages that had one */
};

enum fill_order {
	FILL_ANY,       /* thread may fill the next batch */
	FILL_BY_CALLER, /* only the one that takes the results */
	FILL_ALONE,     /* that one, when it has taken all the earlier batches */
};

/* The serial step. `is_alone` says that no earlier batch is in flight. */
enum fill_order batch_fill(struct batch *batch, struct session *session, size_t most_events,
			   bool is_alone);

/* The parallel step: resolves stacks and prints. */
void batch_work(struct batch *batch, struct worker *worker);

void batch_free(struct batch *batch);

void worker_init(struct worker *worker, struct session *session);
void worker_free(struct worker *worker);
