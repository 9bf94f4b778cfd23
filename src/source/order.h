/*
 * Puts record references in time order. They arrive as long ascending runs, one for each ring that
 * the recorder drained, so they are merged and not sorted. Equal times keep their order of arrival.
 */
#pragma once

#include "event/source.h"

struct order_run {
	uint64_t time; /* of the reference at `next` */
	size_t next, end;
};

/* All zeroes is empty. */
struct order {
	record_refs refs; /* the source appends here */
	size_t indexed;   /* those before this belong to runs */
	size_t waiting;
	VEC(struct order_run) heap;
};

/* Takes in what was appended to `refs`. Call it before order_pop(). */
void order_admit(struct order *order);

/* Removes the earliest reference, unless it is after `limit`. */
bool order_pop(struct order *order, uint64_t limit, struct record_ref *ref);

void order_free(struct order *order);
