/*
 * OpenCSD crashes, hangs and writes astray on some damaged trace, so it runs in a worker process.
 * This is what goes over the socket: sonde sends an order, and the worker answers with reports.
 */
#pragma once

#include <errno.h>
#include <sys/socket.h>

#include "auxtrace/decoder.h"

enum {
	ETM_ORDER_BYTES = 32 << 10,
	ETM_PACKET_TEXT_SIZE = 256,
	ETM_CODE_BLOCK = 4096,
	ETM_CODE_OVERLAP = 256, /* for a read that begins at the end of a block */
};

enum etm_task {
	ETM_DECODE,
	ETM_DECODE_AND_LIST, /* with a report of each packet */
	ETM_FIND_TIMESTAMPS,
};

/* The bytes of trace follow it. */
struct etm_order {
	struct etm_unit unit;
	enum etm_task task;
	bool begins;                  /* with a new decoder */
	bool has_barrier, ends;       /* after these bytes */
	int32_t tid;                  /* as the trace has last named it */
	uint64_t index, size;         /* of the bytes in their trace */
	uint64_t space, kernel_space; /* the ids of those that the thread sees */
};

enum etm_report_kind {
	ETM_STEP,
	ETM_A64_RANGE, /* a step too */
	ETM_PACKET,    /* its text follows, in ETM_PACKET_TEXT_SIZE bytes */
	ETM_TIMESTAMP,
	ETM_CODE_WANTED, /* the worker waits for a struct etm_code */

	/* One of these is the last of an order. */
	ETM_DONE,
	ETM_REFUSED, /* OpenCSD does not take the unit's configuration */
	ETM_CRASHED,
	ETM_NO_WORKER, /* none could be started */
};

/* A hole's offset is an index in the trace. A range of Thumb code has the width 0 and no sizes. */
struct etm_report {
	enum etm_report_kind kind;
	uint32_t packet_size;
	uint64_t packet; /* the index of the latest one */
	union {
		struct trace_step step;
		uint64_t timestamp;
		struct {
			int32_t tid;
			uint64_t address;
		} wanted;
	};
};

/* The bytes follow it. They begin at the wanted address's block if they can, or else at that. */
struct etm_code {
	uint64_t space, address, size;
};

/* False if the other side has gone. */
static inline bool etm_send(int socket, struct bytes message)
{
	while (message.size) {
		ssize_t sent = send(socket, message.data, message.size, MSG_NOSIGNAL);

		if (sent < 0 && errno != EINTR)
			return false;
		if (sent > 0)
			message = bytes_of(message.data + sent, message.size - (size_t)sent);
	}
	return true;
}

/* Carries out orders until the socket is closed. Needs OpenCSD. */
_Noreturn void etm_worker_serve(int socket);
