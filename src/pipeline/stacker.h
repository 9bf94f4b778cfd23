/* Turns what a sample has (a chain, registers, a stack copy, branches) into an interned stack. */
#pragma once

#include "pipeline/places.h"

struct stacked {
	uint32_t stack;
	const uint64_t *ips; /* the address of each of its places; lasts until the next call */
};

/* With `raw`, chains stay as the kernel recorded them. If `is_live`, the processes run here now. */
struct stacker *stacker_new(struct machine *machine, const struct recording *recording,
			    struct places *places, bool raw, bool is_live);
void stacker_free(struct stacker *stacker);

struct stacked stacker_run(struct stacker *stacker, struct process *process,
			   const struct event *event);

/* The place of any address, such as a branch's. Its mode is taken from where it lies. */
uint32_t stacker_place(struct stacker *stacker, struct process *process, uint64_t address);
