/*
 * Writes into a recording the generated functions that its samples use. A JIT may tell of one long
 * after those samples were written: it buffers its jitdump, or writes its map only at exit.
 */
#pragma once

#include "machine/machine.h"
#include "perfdata/writer.h"

struct jit_keeper *jit_keeper_new(void);
void jit_keeper_free(struct jit_keeper *keeper);

/* From now on functions go to this writer, and those that are used again are written again. */
void jit_keeper_restart(struct jit_keeper *keeper, struct writer *writer);

/* A sample uses an address of generated code, which has this name or NULL. */
void jit_keeper_add(struct jit_keeper *keeper, const struct event *sample, uint64_t address,
		    const struct code_name *name);

/* Call it before the first sample: the machine tells of the names that come late. */
void jit_keeper_listen(struct jit_keeper *keeper, struct machine *machine);

/* Writes the late names that have no time. */
void jit_keeper_finish_file(struct jit_keeper *keeper, struct writer *to);
