/* The tables of `sonde lock report`. */
#pragma once

#include "analysis/spans/lock.h"
#include "output/table.h"

enum lock_order {
	LOCK_ORDER_WAIT_TOTAL, /* then by the others, where no wait is known */
	LOCK_ORDER_WAIT_MAX,
	LOCK_ORDER_WAIT_AVERAGE,
	LOCK_ORDER_CONTENDED,
	LOCK_ORDER_HOLD_TOTAL,
	LOCK_ORDER_HOLD_MAX,
	LOCK_ORDER_HOLD_AVERAGE,
	LOCK_ORDER_ACQUIRED,
	LOCK_ORDER_COUNT,
};

/* From a name such as "wait_max"; `order` is an enum lock_order. Fits OPT_CALLBACK. */
bool lock_order_parse(void *order, const char *name, struct error *err);

struct lock_layout {
	enum table_format format;
	enum lock_order order;
	uint64_t limit; /* of rows; 0 for all */
};

/* Sorts the rows, so nothing can be added afterwards. Text leaves out what no row knows. */
void lock_table_write(struct lock_table *locks, const struct session *session,
		      const struct lock_layout *layout, struct sink *sink);
