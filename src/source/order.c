#include "source/order.h"

#define NO_RUN (~(__uint128_t)0)

/* Returns the winner. Which ring comes next is random, so this must compile without branches. */
static inline __uint128_t replay(const struct order *order, size_t number)
{
	const struct order_run *run = &order->runs.items[number];
	__uint128_t *tree = order->tree.items, key = NO_RUN;
	size_t node = order->leaves + number;

	if (LIKELY(run->next < run->end))
		key = (__uint128_t)order->refs.items[run->next].time << 64 | number;
	for (; node > 1; node /= 2) {
		tree[node] = key;
		key = MIN(key, tree[node ^ 1]);
	}
	return tree[1] = key;
}

static void rebuild(struct order *order)
{
	for (order->leaves = 1; order->leaves < order->runs.count;)
		order->leaves *= 2;
	vec_reserve(&order->tree, 2 * order->leaves);
	memset(order->tree.items, 0xff, 2 * order->leaves * sizeof(*order->tree.items));
	for (size_t i = 0; i < order->runs.count; i++)
		replay(order, i);
}

/* Closes the holes that popped references left, and drops the runs that have ended. */
static void compact(struct order *order)
{
	struct record_ref *refs = order->refs.items;
	size_t count = 0, kept = 0, fresh = order->refs.count - order->indexed;

	vec_each(run, &order->runs) {
		size_t length = run->end - run->next;

		memmove(refs + count, refs + run->next, length * sizeof(*refs));
		if (length)
			order->runs.items[kept++] = (struct order_run){count, count + length};
		count += length;
	}
	assert(count == order->waiting);
	memmove(refs + count, refs + order->indexed, fresh * sizeof(*refs));
	order->refs.count = count + fresh;
	order->indexed = count;
	order->runs.count = kept;
	rebuild(order);
}

void order_admit(struct order *order)
{
	assert(order->next == order->count);
	if (order->waiting * 2 < order->indexed)
		compact(order);
	const struct record_ref *refs = order->refs.items;
	size_t count = order->refs.count;

	for (size_t start = order->indexed, end; start < count; start = end) {
		for (end = start + 1; end < count && refs[end].time >= refs[end - 1].time;)
			end++;
		if (start && refs[start].time >= refs[start - 1].time)
			vec_last(&order->runs)->end = end;
		else
			vec_push(&order->runs, ((struct order_run){start, end}));
		if (order->runs.count > order->leaves)
			rebuild(order);
		else
			replay(order, order->runs.count - 1);
	}
	order->waiting += count - order->indexed;
	order->indexed = count;
}

bool order_merge(struct order *order, uint64_t limit)
{
	size_t most = MIN(order->waiting, ORDER_STEP), count = 0;

	for (__uint128_t winner = most ? order->tree.items[1] : NO_RUN;
	     count < most && (uint64_t)(winner >> 64) <= limit;) {
		const struct record_ref *ref =
			&order->refs.items[order->runs.items[(size_t)winner].next++];

		/* The records were scanned rounds ago, and are about to be decoded. */
		if (!ref->is_routine)
			prefetch_lines(ref->record, 0, 3);
		prefetch_lines(ref, 4 * CACHE_LINE, 1);
		order->merged[count++] = *ref;
		winner = replay(order, (size_t)winner);
	}
	order->waiting -= count;
	order->next = 0;
	order->count = count;
	return count;
}

void order_free(struct order *order)
{
	vec_free(&order->refs);
	vec_free(&order->runs);
	vec_free(&order->tree);
}
