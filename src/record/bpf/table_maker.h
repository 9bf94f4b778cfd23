/*
 * A thread that compiles the chunks of unwind rules that the programs ask for. Until a chunk is
 * there, samples that need it carry a copy of the stack, so nothing waits for this thread.
 */
#pragma once

#include "base/error.h"
#include "record/host/target.h"

struct sonde_bpf;

/* Fails also if the programs cannot find mappings on this kernel. */
struct table_maker *table_maker_start(struct sonde_bpf *bpf, const struct target *target,
				      struct error *err);

/* Takes NULL. */
void table_maker_stop(struct table_maker *self);
