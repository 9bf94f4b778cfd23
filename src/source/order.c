#include "source/order.h"

static inline bool is_earlier(const struct order_run *a, const struct order_run *b)
{
	return a->time != b->time ? a->time < b->time : a->next < b->next;
}

static void sift_down(struct order *order)
{
	struct order_run *heap = order->heap.items, run = heap[0];
	size_t at = 0;

	for (size_t child; (child = 2 * at + 1) < order->heap.count; at = child) {
		if (child + 1 < order->heap.count && is_earlier(&heap[child + 1], &heap[child]))
			child++;
		if (!is_earlier(&heap[child], &run))
			break;
		heap[at] = heap[child];
	}
	heap[at] = run;
}

static void add_run(struct order *order, size_t start, size_t end)
{
	struct order_run run = {order->refs.items[start].time, start, end};
	size_t at = order->heap.count;

	vec_push(&order->heap, run);
	for (; at && is_earlier(&run, &order->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
		order->heap.items[at] = order->heap.items[(at - 1) / 2];
	order->heap.items[at] = run;
}

static int by_position(const void *a, const void *b)
{
	return COMPARE(((const struct order_run *)a)->next, ((const struct order_run *)b)->next);
}

/* Closes the holes that popped references left, and leaves the rest to be indexed again. */
static void compact(struct order *order)
{
	struct order_run fresh = {.next = order->indexed, .end = order->refs.count};
	size_t count = 0;

	vec_sort(&order->heap, by_position);
	vec_push(&order->heap, fresh);
	vec_each(run, &order->heap) {
		memmove(order->refs.items + count, order->refs.items + run->next,
			(run->end - run->next) * sizeof(struct record_ref));
		count += run->end - run->next;
	}
	order->refs.count = count;
	order->heap.count = order->indexed = order->waiting = 0;
}

void order_admit(struct order *order)
{
	if (order->waiting * 2 < order->indexed)
		compact(order);
	const struct record_ref *refs = order->refs.items;

	for (size_t start = order->indexed, end; start < order->refs.count; start = end) {
		for (end = start + 1;
		     end < order->refs.count && refs[end].time >= refs[end - 1].time;)
			end++;
		add_run(order, start, end);
	}
	order->waiting += order->refs.count - order->indexed;
	order->indexed = order->refs.count;
}

/*
 * A run's records mostly lie side by side, so the one after tells how long this one is. The CPU
 * fetches short ones ahead by itself, but not the start of each stack copy.
 */
static inline void prefetch_record(const struct record_ref *ref)
{
	enum { CACHE_LINE = 64, PREFETCHED_BYTES = 1536 };
	uintptr_t start = (uintptr_t)ref[0].record;

	if ((uintptr_t)ref[1].record - start < PREFETCHED_BYTES)
		return;
	for (uintptr_t at = 0; at < PREFETCHED_BYTES; at += CACHE_LINE)
		__builtin_prefetch((const void *)(start + at));
}

bool order_pop(struct order *order, uint64_t limit, struct record_ref *ref)
{
	enum { PREFETCH_DISTANCE = 2 };
	struct order_run *run = order->heap.items;

	if (!order->heap.count || run->time > limit)
		return false;
	*ref = order->refs.items[run->next++];
	order->waiting--;
	if (run->next + PREFETCH_DISTANCE + 1 < run->end)
		prefetch_record(&order->refs.items[run->next + PREFETCH_DISTANCE]);
	if (run->next < run->end)
		run->time = order->refs.items[run->next].time;
	else
		*run = order->heap.items[--order->heap.count];
	sift_down(order);
	return true;
}

void order_free(struct order *order)
{
	vec_free(&order->refs);
	vec_free(&order->heap);
}
