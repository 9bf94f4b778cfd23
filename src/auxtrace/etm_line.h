/* The worker's end of its socket: reports go out, and code comes in and is kept. */
#pragma once

#include "auxtrace/etm_protocol.h"

enum { ETM_OUTBOX_SIZE = 16 << 10 };

struct etm_line {
	int socket;
	volatile uint64_t packet; /* the index of the latest one */
	volatile bool has_moved;  /* since the watchdog last looked */
	uint64_t reports_left;    /* more than the trace can account for is a loop */
	volatile size_t unsent;
	uint8_t outbox[ETM_OUTBOX_SIZE];

	uint64_t kernel_space;
	struct map spaces;         /* by tid, for this order */
	struct map blocks, places; /* of code: by space and block, or else by space and address */
	const struct etm_code *last_code;
	struct arena code;
	size_t code_size;
};

/* Makes this process a worker, which reports a crash or a hang of its own and then exits. */
struct etm_line *etm_line_open(int socket);

/* `trace` has room for ETM_ORDER_BYTES. Exits if there is no further order. */
void etm_line_next_order(struct etm_line *line, struct etm_order *order, uint8_t *trace);

static inline void etm_line_reach(struct etm_line *line, uint64_t packet)
{
	line->packet = packet;
	line->has_moved = true;
}

/* `text` is for ETM_PACKET, and else NULL. */
void etm_line_report(struct etm_line *line, struct etm_report report, const char *text);

/* Some of the code from `address` on; empty if it cannot be had. */
struct bytes etm_line_code(struct etm_line *line, int32_t tid, uint64_t address);
