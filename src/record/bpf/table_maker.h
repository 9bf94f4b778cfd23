/*
 * A thread that compiles the chunks of unwind rules that the programs ask for. Until a chunk is
 * there, samples that need it carry a copy of the stack, so nothing waits for this thread.
 */
#pragma once

#include "base/error.h"
#include "event/event.h"
#include "record/host/target.h"

struct sonde_bpf;

/* Fails also if the programs cannot find mappings on this kernel. */
struct table_maker *table_maker_start(struct sonde_bpf *bpf, const struct target *target,
				      struct error *err);

/* So that CPython is known by its first frames. It never blocks. This and the next take NULL. */
void table_maker_note_mapping(struct table_maker *self, uint32_t pid,
			      const struct mmap_event *mmap);

void table_maker_stop(struct table_maker *self);
