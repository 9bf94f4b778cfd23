/* The sequencer's stages, in their order. Where one has nothing to do, it may return `upstream`. */
#pragma once

#include "sequence/sequencer.h"

/* Gives each sample the user chain that the kernel recorded later, and keeps the time order. */
struct stage *deferred_stage_new(struct stage *upstream);

/* Adds the samples and gaps of hardware trace, and fills `trace`. The machine's stage is next. */
struct stage *aux_stage_new(struct stage *upstream, struct sequencer *sequencer);

/* Makes a sample that read a group of counters into one sample for each that has moved. */
struct stage *counter_stage_new(struct stage *upstream);

/* See sequence/off_cpu.h. It sets `off_cpu` and `wall_clock`. */
struct stage *off_cpu_stage_new(struct stage *upstream, struct sequencer *sequencer);

/* Adds samples for the CPU time that the kernel accounted and no sample stands for. */
struct stage *unsampled_stages_new(struct stage *upstream, const struct sequencer *sequencer);
