/* One pass of a worker process over a trace, seen from sonde. The worker is not trusted. */
#pragma once

#include "auxtrace/etm_protocol.h"

/* Idle workers. Each serves one run at a time, so a crash costs no other. All zeroes is empty. */
struct etm_pool {
	VEC(struct etm_worker *) idle;
	size_t busy;
};

void etm_pool_free(struct etm_pool *pool);

/* Set the first three and zero the rest. */
struct etm_run {
	struct decoder *decoder; /* has the trace, its code and the pool */
	const struct etm_unit *unit;
	enum etm_task task;

	size_t fed;   /* where the next order begins */
	bool is_busy; /* an order has reports left */
	char packet_text[ETM_PACKET_TEXT_SIZE];

	struct etm_worker *worker;
	struct etm_report report;
	size_t order_end;
	bool has_report, has_met_damage;
};

/*
 * Hands over the trace up to `end`, at most ETM_ORDER_BYTES. The code that the trace runs through
 * must stay as it is until the last report is taken.
 */
void etm_run_order(struct etm_run *run, size_t end, bool has_barrier);

/* The next report of a busy run: never ETM_CODE_WANTED, and with all of its indexes in bounds. */
const struct etm_report *etm_run_peek(struct etm_run *run);

/* Takes it. After a crash, `fed` is just behind the packet that caused it. */
void etm_run_take(struct etm_run *run);

void etm_run_close(struct etm_run *run);
