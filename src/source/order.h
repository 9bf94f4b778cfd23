/*
 * Puts record references in time order. They arrive as long ascending runs, one for each ring that
 * the recorder drained, so they are merged and not sorted. Equal times keep their order of arrival.
 */
#pragma once

#include "event/source.h"

enum { ORDER_STEP = 256 };

/* Indexes of the references that are left of a run. */
struct order_run {
	size_t next, end;
};

/* All zeroes is empty. */
struct order {
	record_refs refs; /* the source appends here */
	size_t indexed;   /* those before this belong to runs */
	size_t waiting;
	VEC(struct order_run) runs; /* as they arrived */

	/* A tournament: node N is the earlier of 2N and 2N + 1, and run R is node `leaves` + R. */
	VEC(__uint128_t) tree; /* a time, and below it the number of its run */
	size_t leaves;

	struct record_ref merged[ORDER_STEP];
	size_t next, count;
};

/* Takes in what was appended to `refs`. Call it when order_pop() has failed, before the next. */
void order_admit(struct order *order);

/* Fills `merged`. False if nothing is up to `limit`. */
bool order_merge(struct order *order, uint64_t limit);

/* Removes the earliest reference, unless it is after `limit`. */
static inline bool order_pop(struct order *order, uint64_t limit, struct record_ref *ref)
{
	if (UNLIKELY(order->next == order->count) && !order_merge(order, limit))
		return false;
	*ref = order->merged[order->next++];
	return true;
}

void order_free(struct order *order);
