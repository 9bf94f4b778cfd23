/* Decodes one fragment: its decoders' steps become samples and gaps, and are counted. */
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
	struct aux_stats *stats;
	struct map running; /* by CPU: the pid and tid that last came to run there */
	uint64_t now;       /* no event is earlier than one before it */
	uint64_t horizon;   /* the fragment being decoded goes on to this time before another event
			       passes */
	struct etm_pool workers;
};

/* `sequel` bytes of later fragments continue this one, and cannot be decoded without it. */
struct fragment_decoder *fragment_decoder_new(struct trace_context *context,
					      const struct fragment *fragment, uint64_t sequel);

/* When its next event is: for trace without time, the fragment's end. */
uint64_t fragment_decoder_time(const struct fragment_decoder *self);

/* Whether all is decoded but the gaps at the fragment's end. */
bool fragment_decoder_is_over(const struct fragment_decoder *self);

/* Queues some events, or none. */
void fragment_decoder_advance(struct fragment_decoder *self);

/* Queues the gaps at the fragment's end, and enters it in the statistics. */
void fragment_decoder_finish(struct fragment_decoder *self);

/* After that, goes on with the next fragment if it is part of the sequel. */
bool fragment_decoder_continue(struct fragment_decoder *self, const struct fragment *next);

void fragment_decoder_free(struct fragment_decoder *self);
