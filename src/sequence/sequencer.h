/*
 * The serial part of reading: one recording's events in time order, with the machine kept at each.
 * It sets the ceiling for any number of threads, so it never looks at a stack or a name. One thread
 * at a time may use it.
 */
#pragma once

#include "auxtrace/itrace.h"
#include "auxtrace/stats.h"
#include "sequence/filter.h"
#include "sequence/held_event.h"
#include "sequence/off_cpu.h"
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

	const struct off_cpu_quality *off_cpu; /* NULL unless it is a wall-clock profile */
	const struct event_desc *wall_clock;   /* the event of all that profile's samples */
	struct wait_records copied_waits;      /* only `as_recorded` */
	struct aux_stats trace;

	struct ordered_stage *first;
	struct stage *last;
	bool may_skip_stages; /* none of them needs to see every sample */
	bool are_stages_idle; /* none holds an event */
	struct stage machine_stage;
	bool is_waiting;
	struct event waiting; /* to be applied after a STEP_SYNC */
	struct image *mapped;
	VEC(bool) is_routine; /* by event: the caller says whose samples it need not see first */
};

/* An event that is within the filter's times and CPUs. It lasts until the next call. */
struct sequenced_event {
	const struct event *event;
	struct thread *thread;
	struct image *mapped; /* by an mmap event; or NULL */
	uint32_t comm;
	bool is_chosen; /* by the filter's tasks too */
};

void sequencer_begin(struct sequencer *self);
void sequencer_free(struct sequencer *self);

/* `slot` is room for the event: it saves a copy if the event is to be held, or stays unused. */
enum step sequencer_next(struct sequencer *self, struct event *slot, struct sequenced_event *next,
			 struct error *err);

/* For any thread. False if nothing is to be known of the event; otherwise it sets `is_chosen`. */
bool sequencer_filter(const struct sequencer *self, struct sequenced_event *next);

/* A sample that changes nothing, and that a worker can decode and filter: most of most files. */
struct routine_sample {
	const void *record;
	struct thread *thread; /* a snapshot */
	uint32_t event;        /* an index in the recording's events */
	uint32_t position;     /* the caller's */
};

struct routine_run {
	struct event_store *store;
	struct routine_sample *samples; /* it moves on past those that are taken */
	size_t room;                    /* in samples, of which a long one takes several */
	uint32_t position;
};

static inline bool sequencer_is_routine(const struct sequencer *self, uint32_t event)
{
	return event < self->is_routine.count && self->is_routine.items[event];
}

enum { SAMPLE_ROOM_BYTES = 1024 };

/* Takes those that come next, without touching their records. */
void sequencer_take_routine(struct sequencer *self, struct routine_run *run);
