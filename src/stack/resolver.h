/*
 * The callchain resolver turns what a sample has (a chain, registers, a stack copy, branches) into
 * an interned stack. It serves one thread, with small caches in front of tables that all share.
 */
#pragma once

#include "arch/arch.h"
#include "language/tracker.h"
#include "stack/chain_memo.h"
#include "stack/weave.h"

struct resolver_options {
	struct locations *locations;
	struct call_table *calls;
	struct chain_memo *memo;
	bool raw;       /* chains stay as the kernel recorded them */
	bool is_live;   /* the processes run here now */
	bool wants_ips; /* of all who share the memo, or none */
	enum weave_view view;
	struct language_tracker *languages; /* for live samples; or NULL */
};

typedef VEC(uint64_t) address_list;

struct resolver *resolver_new(const struct resolver_options *options);
void resolver_free(struct resolver *self);

/* Says whose samples come next. `arch` is NULL if it is unknown, or we have no table for it. */
void resolver_enter(struct resolver *self, struct machine *machine,
		    const struct recording *recording, const struct arch *arch);

/* Call it a few samples ahead: what resolver_run() needs is then on its way from memory. */
struct chain_key resolver_prepare(struct resolver *self, const struct process *process,
				  const struct event *event);

/* Returns the stack. If they are wanted, the address of each of its locations is added to `ips`. */
uint32_t resolver_run(struct resolver *self, const struct process *process,
		      const struct event *event, struct chain_key key, address_list *ips);

/*
 * Only unwinds a live sample of user mode: in place of its registers and stack copy it gets the
 * chain that `sonde record` stores, which lasts until the next call. If that takes resolver_run(),
 * its `recorded_end` stays 0 and the rest of it is of no use.
 */
void resolver_unwind(struct resolver *self, const struct process *process, struct event *event);

/* The location of any address, such as a branch's. Its mode is taken from where it lies. */
uint32_t resolver_location(struct resolver *self, const struct process *process, uint64_t address);

/* The leaf of such a wait's stack. */
uint32_t wait_label(struct locations *locations, enum wait_kind wait);

/* What stands above that leaf in a sleep for the GIL. */
uint32_t gil_label(struct locations *locations);
