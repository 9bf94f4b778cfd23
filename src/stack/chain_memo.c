#include "stack/chain_memo.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { FIRST_CAPACITY = 1 << 10, LARGEST_CAPACITY = 1 << 19, MOST_CHANGED_IPS = 1 << 20 };

struct memo_slot {
	XXH128_hash_t fingerprint;
	uint32_t stack;
	uint32_t ips; /* 0 in a free slot; IPS_OF_CHAIN; or IPS_CHANGED + an index in changed_ips */
};

enum { IPS_OF_CHAIN = 1, IPS_CHANGED };

static struct memo_slot *probe(struct memo_slot *slots, size_t capacity, XXH128_hash_t fingerprint)
{
	for (size_t i = fingerprint.low64;; i++) {
		struct memo_slot *slot = &slots[i & (capacity - 1)];

		if (!slot->ips || XXH128_isEqual(slot->fingerprint, fingerprint))
			return slot;
	}
}

static void make_room(struct chain_memo *memo)
{
	if (memo->capacity == LARGEST_CAPACITY || memo->changed_ips.count > MOST_CHANGED_IPS) {
		memset(memo->slots, 0, memo->capacity * sizeof(*memo->slots));
		memo->count = memo->changed_ips.count = 0;
		return;
	}
	size_t capacity = MAX(memo->capacity * 2, FIRST_CAPACITY);
	struct memo_slot *slots = xcalloc_table(capacity, sizeof(*slots));

	for (size_t i = 0; i < memo->capacity; i++)
		if (memo->slots[i].ips)
			*probe(slots, capacity, memo->slots[i].fingerprint) = memo->slots[i];
	free(memo->slots);
	memo->slots = slots;
	memo->capacity = capacity;
}

/* Leaves the chain's addresses in `scratch`. */
static void strip_markers(struct chain_memo *memo, struct words chain)
{
	size_t count = 0;

	vec_reserve(&memo->scratch, chain.count);
	uint64_t *ips = memo->scratch.items;

	for (size_t i = 0; i < chain.count; i++) {
		ips[count] = words_at(chain, i);
		count += ips[count] < CHAIN_FIRST_MARKER;
	}
	memo->scratch.count = count;
}

bool chain_memo_find(struct chain_memo *memo, const struct chain_context *context,
		     struct words chain, struct resolved_stack *found)
{
	struct {
		struct chain_context context;
		XXH128_hash_t chain;
	} whole = {.context = *context};

	if (UNLIKELY(memo->count * 4 >= memo->capacity * 3 ||
		     memo->changed_ips.count > MOST_CHANGED_IPS))
		make_room(memo);
	if (chain.count)
		whole.chain = XXH3_128bits(chain.data, chain.count * sizeof(uint64_t));
	XXH128_hash_t fingerprint = XXH3_128bits(&whole, sizeof(whole));

	/* The slot is on its way from memory while the markers are stripped. */
	__builtin_prefetch(&memo->slots[fingerprint.low64 & (memo->capacity - 1)]);
	strip_markers(memo, chain);
	struct memo_slot *slot = probe(memo->slots, memo->capacity, fingerprint);

	if (!slot->ips) {
		slot->fingerprint = fingerprint;
		memo->missed = slot;
		return false;
	}
	found->stack = slot->stack;
	found->ips = slot->ips == IPS_OF_CHAIN
			     ? memo->scratch.items
			     : memo->changed_ips.items + (slot->ips - IPS_CHANGED);
	return true;
}

void chain_memo_add(struct chain_memo *memo, struct resolved_stack stacked, size_t depth)
{
	bool is_unchanged = depth <= memo->scratch.count &&
			    bytes_equal(bytes_of(stacked.ips, depth * sizeof(uint64_t)),
					bytes_of(memo->scratch.items, depth * sizeof(uint64_t)));

	memo->count++;
	memo->missed->stack = stacked.stack;
	memo->missed->ips =
		is_unchanged ? IPS_OF_CHAIN : IPS_CHANGED + (uint32_t)memo->changed_ips.count;
	for (size_t i = 0; !is_unchanged && i < depth; i++)
		vec_push(&memo->changed_ips, stacked.ips[i]);
}

void chain_memo_free(struct chain_memo *memo)
{
	free(memo->slots);
	vec_free(&memo->changed_ips);
	vec_free(&memo->scratch);
}
