/*
 * The recorder's side of kernel/spans.bpf.c. It turns what that sends back into samples of the
 * tracepoints. A held begin would come too late for its place in time, so each pass over the rings
 * starts with a sweep, which takes those of the spans that are open.
 */
#pragma once

#include "event/span_plan.h"
#include "record/bpf/kernel/span_table.h"
#include "record/bpf/output.h"

struct sonde_bpf;

/* Before loading. `settings` is NULL if no spans are paired. */
void span_engine_prepare(struct sonde_bpf *bpf, const struct span_settings *settings, bool unwinds);

/* After loading. It borrows the plan. */
struct span_engine *span_engine_new(struct sonde_bpf *bpf, const struct span_plan *plan,
				    struct error *err);

/* These two take NULL. */
void span_engine_free(struct span_engine *engine);
void span_engine_switch(struct span_engine *engine, bool is_on);

/* Takes each counter of a paired event. The first gets the program. Fails with errno set. */
bool span_engine_attach(struct span_engine *engine, uint32_t event,
			const struct perf_event_attr *attr, int fd, uint64_t id);

/* These two put samples. Once the engine is off, a sweep has the sums of the open spans too. */
void span_engine_convert(struct span_engine *engine, const struct output *output,
			 struct output_sink out);
void span_engine_sweep(struct span_engine *engine, struct output_sink out);

/* The spans that were left in the kernel because they were too short. Any thread may ask. */
uint64_t span_engine_count_short(const struct span_engine *engine);

struct span_losses {
	uint64_t crowded_out; /* begins that found no room in the table */
	uint64_t skipped; /* hits that came while the CPU was in a BPF program, and spoil nothing */
};

/* How many hits were lost since the last call, in a way that may spoil spans. */
uint64_t span_engine_take_losses(struct span_engine *engine);

/* As of that call. */
struct span_losses span_engine_losses(const struct span_engine *engine);
