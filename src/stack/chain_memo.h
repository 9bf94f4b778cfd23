/*
 * The stacks that recorded chains gave, for all threads, so that a chain seen before costs one
 * cache miss and no lock. A chain is known by its fingerprint: comparing its bytes would cost
 * another miss. The memo has a fixed size, and a new chain may push out an old one.
 */
#pragma once

#include "event/sample.h"

/* Everything but the chain that decides the stack. */
struct chain_context {
	uint64_t user_space, kernel_space, ip, flags;
	struct words language_frames;
};

struct chain_key {
	uint64_t bucket, check;
};

struct memo_entry {
	uint32_t stack;
	struct bytes ips; /* empty if they are simply the chain's addresses, or were not wanted */
};

struct chain_memo *chain_memo_new(uint64_t expected_chains);
void chain_memo_free(struct chain_memo *memo);

/* It also starts to fetch the answer from memory. */
struct chain_key chain_memo_key(const struct chain_memo *memo, const struct chain_context *context,
				struct words chain);

bool chain_memo_find(const struct chain_memo *memo, struct chain_key key, struct memo_entry *found);
void chain_memo_add(struct chain_memo *memo, struct chain_key key, struct memo_entry entry);

/* Whether it holds many addresses, and should be cleared while no thread uses it. */
bool chain_memo_is_full(const struct chain_memo *memo);
void chain_memo_clear(struct chain_memo *memo);
