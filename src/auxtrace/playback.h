/* Plays one fragment: its decoders' steps become samples and gaps, and the ledger is told. */
#pragma once

#include "auxtrace/etm_run.h"
#include "auxtrace/store.h"
#include "auxtrace/synth.h"

/* What all fragments of a recording share. */
struct trace_context {
	struct machine *machine;
	struct trace_metadata metadata;
	struct trace_store store;
	struct synth synth; /* events go to its queue */
	struct trace_ledger *ledger;
	struct map running; /* by CPU: the pid and tid that last came to run there */
	uint64_t now;       /* no event is earlier than one before it */
	uint64_t
		horizon; /* the fragment in play goes on to this time before another event passes */
	struct etm_pool workers;
};

/* `sequel` bytes of later fragments continue this one, and cannot be decoded without it. */
struct playback *playback_new(struct trace_context *context, const struct fragment *fragment,
			      uint64_t sequel);

/* When its next event is: for trace without time, the fragment's end. */
uint64_t playback_time(const struct playback *playback);

/* Whether all is played but the gaps at the fragment's end. */
bool playback_is_over(const struct playback *playback);

/* Queues some events, or none. */
void playback_advance(struct playback *playback);

/* Queues the gaps at the fragment's end, and enters it in the ledger. */
void playback_finish(struct playback *playback);

/* After that, goes on with the next fragment if it is part of the sequel. */
bool playback_continue(struct playback *playback, const struct fragment *next);

void playback_free(struct playback *playback);
