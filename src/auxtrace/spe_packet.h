/* The packets of Arm's Statistical Profiling Extension. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"

enum spe_packet_type {
	SPE_BAD,
	SPE_CUT, /* the input ends inside it */
	SPE_PADDING,
	SPE_END,
	SPE_TIMESTAMP, /* also ends a record */
	SPE_EVENTS,
	SPE_DATA_SOURCE,
	SPE_CONTEXT,
	SPE_OPERATION,
	SPE_ADDRESS,
	SPE_COUNTER,
};

enum spe_address {
	SPE_ADDRESS_INSTRUCTION,
	SPE_ADDRESS_TARGET,
	SPE_ADDRESS_DATA,
	SPE_ADDRESS_PHYSICAL,
};

enum spe_counter { SPE_LATENCY_TOTAL, SPE_LATENCY_ISSUE, SPE_LATENCY_TRANSLATION };

enum spe_class {
	SPE_CLASS_OTHER,
	SPE_CLASS_MEMORY, /* the payload's low bit marks a store */
	SPE_CLASS_BRANCH,
};

struct spe_packet {
	enum spe_packet_type type;
	unsigned index; /* which address, counter or class */
	uint64_t payload;
};

/* Always takes at least one byte of a cursor that has any. */
struct spe_packet spe_packet_read(struct cursor *cursor);

/* The address in an SPE_ADDRESS packet, without its tag or state bits. */
uint64_t spe_packet_address(struct spe_packet packet);

void spe_packet_describe(struct spe_packet packet, struct buf *out);
