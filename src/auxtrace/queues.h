/*
 * Puts the samples and gaps of hardware trace among a recording's other events. An AUX record comes
 * at the end of its trace, so the caller looks ahead: it announces events well before they pass.
 */
#pragma once

#include "auxtrace/itrace.h"
#include "auxtrace/stats.h"

/* Borrows all but the options. Adds the events that it will make samples of to the recording. */
struct aux_queues *aux_queues_new(struct recording *recording, struct machine *machine,
				  const struct itrace_options *options, struct aux_stats *stats);
void aux_queues_free(struct aux_queues *queues);

/* Call for each event in order, and then with NULL. */
void aux_queues_announce(struct aux_queues *queues, const struct event *event);

/*
 * The next event of the trace that belongs before `next`, which is the oldest announced event that
 * has not passed, or NULL after the last. It lasts until the next call. When there is none, `next`
 * has passed, and the machine must be told of it before the next call.
 */
struct event *aux_queues_next(struct aux_queues *queues, const struct event *next);

/* Fails once trace has been decoded of which the wanted samples cannot be made. */
bool aux_queues_check(const struct aux_queues *queues, struct error *err);
