/*
 * Writes into a recording the generated functions that its samples use. A JIT may tell of one long
 * after those samples were written: it buffers its jitdump, or writes its map only at exit.
 */
#pragma once

#include "machine/machine.h"
#include "perfdata/writer.h"

/* It listens to the machine, which tells of the names that come late. */
struct jit_writer *jit_writer_new(struct machine *machine);
void jit_writer_free(struct jit_writer *jit);

/* From now on functions go to this writer, and those that are used again are written again. */
void jit_writer_restart(struct jit_writer *jit, struct writer *writer);

/* A sample uses an address of generated code, which has this name or NULL. */
void jit_writer_add(struct jit_writer *jit, const struct event *sample, uint64_t address,
		    const struct code_name *name);

/* Writes the late names that have no time. */
void jit_writer_finish_file(struct jit_writer *jit, struct writer *to);
