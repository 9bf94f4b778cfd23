/*
 * Walks the current task's user stack. It takes the steps that unwind/step.c takes for certain, and
 * gives up where that would have to weigh things up.
 */
#pragma once

#include "arch/stack_end.h"
#include "record/bpf/kernel/cpython.h"
#include "record/bpf/kernel/rules.h"

enum {
	SPACES_KEPT = 8,
	WINDOW_BYTES = 1024,
	HEAD_WORDS = 16,
	LONG_CHAIN = 256,
};

struct walk_frame {
	uint64_t ip, sp, fp, link;
	bool is_return;
	bool lacks_sp; /* `sp` is only a lower bound, as after a record that floats */
	bool is_guess; /* it counts only if a call ends at `ip` */
};

/* Of an address, in one state of its address space. */
struct placed_rule {
	uint64_t key;
	uint64_t code; /* a digest of the file and the offset there */
	struct flat_rule rule;
};

/* One CPU's room for a walk, and its caches. */
struct walk {
	uint32_t is_busy;
	uint32_t length; /* of the chain */
	uint32_t sighting_words;
	uint32_t end;     /* enum stack_end */
	int32_t facts;    /* of the runtime, or -1 until they are needed */
	uint16_t met;     /* the enum flat_flag of all its frames */
	bool has_guessed; /* it has followed a frame pointer that no rule or runtime vouches for */
	bool is_hurried;  /* it stops once the chain is long */
	bool has_copy;    /* of a wait: its record is to have one */
	struct walk_frame frame;
	uint64_t first_sp, first_ip;
	uint64_t records_from; /* from this stack pointer on, each frame has had a record */
	uint64_t stamp;        /* of the address space; see space_stamp() */
	uint64_t count;        /* of walks */
	uint64_t code; /* the sum of its frames', as an address may come to hold other code */

	/* The part of the stack that was read last. */
	uint64_t window_start, window_size;
	uint64_t window[WINDOW_BYTES / 8];

	struct mapping_search search;
	struct space spaces[SPACES_KEPT];
	struct rule_cache rules;
	struct placed_rule by_address[1 << RECENT_RULE_BITS]; /* spares finding the mapping */

	/* See WALK_HEAD(). */
	uint64_t head[HEAD_WORDS];
	uint64_t chain[MOST_CHAIN_WORDS];

	struct cpython python; /* the verifier takes it for room that the chain may run into */
};

/* The recorder gives it WALKS_ON_A_CPU entries for each CPU: a per-CPU value must be smaller. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct walk);
} walks SEC(".maps") __weak;

/* Room for the start of a record that ends in the chain. */
#define WALK_HEAD(walk, type) ((type *)(walk)->chain - 1)

/* NULL if all are in use. Whatever interrupts this ends before it goes on. */
static inline struct walk *walk_acquire(void)
{
	uint32_t first = own_cpu() * WALKS_ON_A_CPU;

	for (uint32_t i = 0; i < WALKS_ON_A_CPU; i++) {
		struct walk *walk = bpf_map_lookup_elem(&walks, &(uint32_t){first + i});

		if (walk && !walk->is_busy) {
			walk->is_busy = true;
			barrier();
			walk->is_hurried = false;
			return walk;
		}
	}
	return NULL;
}

static inline void walk_release(struct walk *walk)
{
	barrier();
	walk->is_busy = false;
}

static inline uint32_t bytes_of_chain(uint64_t length)
{
	barrier_var(length);
	return 8 * (length < MOST_CHAIN_WORDS ? length : MOST_CHAIN_WORDS);
}

/* Whether there is code at `address`. Its mapping is then `search.found`. */
static __always_inline bool walk_find_code(struct walk *walk, uint64_t address)
{
	return space_find(&walk->spaces[walk->stamp % SPACES_KEPT], walk->stamp, &walk->search,
			  address);
}

/*
 * Fills the chain, and returns its enum stack_end. `regs` is the address of the interrupted
 * registers, or 0. With STACK_END_UNKNOWN it gave up: a copy of the stack would lead further, and
 * the chain holds only what it had by then.
 */
int walk_run(struct walk *walk, uint64_t regs);

static __always_inline int walk_runtime_facts(struct walk *walk)
{
	if (walk->facts < 0)
		walk->facts = rule_runtime_facts(&walk->rules);
	return walk->facts;
}

/* Whether the walk has met frames that a language's provider names, from a copy of the stack. */
static __always_inline bool walk_met_language(struct walk *walk)
{
	return walk->met & FLAT_FOREIGN ||
	       (walk->met & FLAT_GENERATED &&
		!(walk_runtime_facts(walk) & FACT_GENERATES_NO_LANGUAGE));
}

/*
 * Whether the record is to have a copy of the stack. The chain goes with it only if it leads
 * further, and otherwise the walk counts as given up.
 */
static __always_inline bool walk_leaves_to_copy(struct walk *walk)
{
	if (walk->end == STACK_END_UNKNOWN)
		return true;
	if (!walk_met_language(walk))
		return false;
	if (walk->frame.sp - walk->first_sp < settings.copy_bytes)
		walk->end = STACK_END_UNKNOWN;
	return true;
}
