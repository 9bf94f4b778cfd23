/*
 * The serial part of reading: one recording's events in time order, with the machine kept at each.
 * It sets the ceiling for any number of threads, so it never looks at a stack or a name. One thread
 * at a time may use it.
 */
#pragma once

#include "auxtrace/itrace.h"
#include "auxtrace/ledger.h"
#include "machine/machine.h"
#include "sequence/filter.h"
#include "source/stage.h"

/* Set the first part, which is borrowed, and zero the rest. It must not move once it has begun. */
struct sequencer {
	struct source *source;
	struct machine *machine;
	struct intern *names;        /* the machine's */
	const struct filter *filter; /* NULL for none */
	struct itrace_options itrace;
	bool as_recorded; /* one event for each record: none is joined, split or synthesized */
	bool is_live;

	struct off_cpu *off_cpu; /* NULL unless it is a wall-clock profile */
	struct trace_ledger trace;

	struct stage *stages; /* the last one */
	struct stage machine_stage;
	const struct event *waiting; /* to be applied after a STEP_SYNC */
	struct image *mapped;
};

/* An event that is within the filter's times and CPUs. It lasts until the next call. */
struct sequenced_event {
	const struct event *event;
	struct thread *thread;
	struct image *mapped; /* by an mmap event; or NULL */
	uint32_t comm;
	bool is_chosen; /* by the filter's tasks too */
};

void sequencer_begin(struct sequencer *sequencer);
void sequencer_free(struct sequencer *sequencer);

enum step sequencer_next(struct sequencer *sequencer, struct sequenced_event *next,
			 struct error *err);
