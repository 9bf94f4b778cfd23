/*
 * The hardware trace of a capture. The draining thread copies it out of the AUX rings into a queue,
 * and the recorder's thread writes that to the file. All but `new` take NULL, and do nothing then.
 */
#pragma once

#include "auxtrace/stats.h"
#include "perfdata/writer.h"
#include "record/perf/counters.h"
#include "record/perf/ring_set.h"

struct aux_capture;

struct aux_options {
	uint64_t ring_bytes; /* for each CPU; 0 for the default */
	bool takes_snapshots, snapshot_at_exit;
};

struct aux_outcome {
	bool has_trace;
	uint64_t bytes, snapshots;
	uint64_t fragments;
	struct loss_total losses[LOSS_COUNT];
};

/* Sets `*aux` to NULL if no event writes trace. It borrows the events and the rings. */
bool aux_capture_new(struct aux_capture **aux, const struct aux_options *options,
		     const struct event_list *events, const struct ring_set *rings,
		     struct error *err);
void aux_capture_free(struct aux_capture *aux, struct aux_outcome *outcome);

/* Call for each counter once it has its ring of records. */
bool aux_capture_connect(struct aux_capture *aux, const struct counter *counter, struct error *err);

/* For the draining thread. `record` is any of the kernel's. */
void aux_capture_note_record(struct aux_capture *aux, uint32_t cpu, struct bytes record);

/* Empties the rings, and starts the events that the kernel stopped for want of room. */
void aux_capture_drain(struct aux_capture *aux, const struct counter_set *counters);

/* Stops the events for a moment. */
void aux_capture_snapshot(struct aux_capture *aux, const struct counter_set *counters);

/* The last pass, once the counters are stopped. */
void aux_capture_finish(struct aux_capture *aux);

/* For the recorder's thread: first what a decoder must know, and then the trace that waits. */
bool aux_capture_describe(const struct aux_capture *aux, bool is_cpu_wide, struct writer *writer,
			  struct error *err);
void aux_capture_write(struct aux_capture *aux, struct writer *writer);
