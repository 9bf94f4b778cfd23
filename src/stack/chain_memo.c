#include "stack/chain_memo.h"

#include "base/hash.h"
#include "base/intern.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { WAYS = 4, FEWEST_BUCKETS = 1 << 8, MOST_BUCKETS = 1 << 16, MOST_IP_BYTES = 8 << 20 };

/* A check is xored with its value, so halves that two threads wrote match no chain. */
struct bucket {
	_Atomic(uint64_t) checks[WAYS];
	_Atomic(uint64_t) values[WAYS]; /* an id in `ips` plus 1, or 0; and the stack */
};

struct chain_memo {
	struct bucket *buckets; /* each is a cache line */
	size_t count;
	struct intern ips;
	_Atomic(size_t) ip_bytes;
};

struct chain_memo *chain_memo_new(uint64_t expected_chains)
{
	struct chain_memo *memo = NEW(struct chain_memo);

	for (memo->count = FEWEST_BUCKETS; memo->count < MIN(expected_chains / 2, MOST_BUCKETS);)
		memo->count *= 2;
	memo->buckets = xcalloc_table(memo->count, sizeof(struct bucket));
	return memo;
}

void chain_memo_free(struct chain_memo *memo)
{
	intern_free(&memo->ips);
	free(memo->buckets);
	free(memo);
}

struct chain_key chain_memo_key(const struct chain_memo *memo, const struct chain_context *context,
				struct words chain)
{
	uint64_t user = hash_pair(context->user_space, context->ip);
	uint64_t kernel = hash_pair(context->kernel_space, context->flags);
	XXH128_hash_t hash = chain.count ? XXH3_128bits(chain.data, chain.count * sizeof(uint64_t))
					 : (XXH128_hash_t){0};
	struct words more = context->language_frames;

	if (UNLIKELY(more.count))
		hash = XXH3_128bits_withSeed(more.data, more.count * sizeof(uint64_t), hash.low64);
	struct chain_key key = {hash_pair(hash.low64 ^ user, kernel),
				hash_pair(hash.high64 ^ kernel, user)};

	__builtin_prefetch(&memo->buckets[key.bucket & (memo->count - 1)]);
	return key;
}

bool chain_memo_find(const struct chain_memo *memo, struct chain_key key, struct memo_entry *found)
{
	const struct bucket *bucket = &memo->buckets[key.bucket & (memo->count - 1)];

	for (size_t way = 0; way < WAYS; way++) {
		uint64_t value = atomic_load_explicit(&bucket->values[way], memory_order_acquire);
		uint32_t ips = (uint32_t)(value >> 32);

		if ((atomic_load_explicit(&bucket->checks[way], memory_order_relaxed) ^ value) !=
		    key.check)
			continue;
		*found = (struct memo_entry){(uint32_t)value, ips ? intern_key(&memo->ips, ips - 1)
								  : (struct bytes){0}};
		return true;
	}
	return false;
}

void chain_memo_add(struct chain_memo *memo, struct chain_key key, struct memo_entry entry)
{
	struct bucket *bucket = &memo->buckets[key.bucket & (memo->count - 1)];
	uint64_t value = entry.stack;
	size_t way = 0;

	if (entry.ips.size) {
		value |= (intern_add(&memo->ips, entry.ips.data, entry.ips.size) + UINT64_C(1))
			 << 32;
		memo->ip_bytes += entry.ips.size;
	}
	while (way < WAYS && bucket->checks[way])
		way++;
	if (way == WAYS)
		way = (key.bucket >> 32) % WAYS;
	atomic_store_explicit(&bucket->values[way], value, memory_order_release);
	atomic_store_explicit(&bucket->checks[way], key.check ^ value, memory_order_relaxed);
}

bool chain_memo_is_full(const struct chain_memo *memo)
{
	return memo->ip_bytes > MOST_IP_BYTES;
}

void chain_memo_clear(struct chain_memo *memo)
{
	memset(memo->buckets, 0, memo->count * sizeof(*memo->buckets));
	intern_free(&memo->ips);
	memo->ip_bytes = 0;
}
