/* Turns what a sample has (a chain, registers, a stack copy, branches) into an interned stack. */
#pragma once

#include "stack/locations.h"

struct resolved_stack {
	uint32_t stack;
	const uint64_t *ips; /* the address of each of its locations; lasts until the next call */
};

/* With `raw`, chains stay as the kernel recorded them. If `is_live`, the processes run here now. */
struct resolver *resolver_new(struct machine *machine, const struct recording *recording,
			      struct locations *locations, bool raw, bool is_live);
void resolver_free(struct resolver *resolver);

struct resolved_stack resolver_run(struct resolver *resolver, struct process *process,
				   const struct event *event);

/* The location of any address, such as a branch's. Its mode is taken from where it lies. */
uint32_t resolver_location(struct resolver *resolver, struct process *process, uint64_t address);
