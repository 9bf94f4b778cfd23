/*
 * The stacks that recorded chains gave, so that a chain seen before costs one look-up. A chain is
 * known by a 128-bit fingerprint: comparing its bytes would cost another cache miss a sample.
 * The memo is bounded, and starts again when it is full.
 */
#pragma once

#include "base/vec.h"
#include "event/sample.h"
#include "stack/resolver.h"

/* All zeroes is empty. */
struct chain_memo {
	struct memo_slot *slots;
	size_t capacity, count;
	VEC(uint64_t) changed_ips; /* of the stacks that are not simply their chain's addresses */
	VEC(uint64_t) scratch;
	struct memo_slot *missed;
};

/* Everything but the chain that decides the stack. */
struct chain_context {
	uint64_t user_space, kernel_space, ip, flags;
};

/* `found->ips` lasts until the next call. */
bool chain_memo_find(struct chain_memo *memo, const struct chain_context *context,
		     struct words chain, struct resolved_stack *found);

/* Gives the answer for the chain that was just not found. */
void chain_memo_add(struct chain_memo *memo, struct resolved_stack stacked, size_t depth);

void chain_memo_free(struct chain_memo *memo);
