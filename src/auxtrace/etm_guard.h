/*
 * OpenCSD 1.3 crashes on some sequences that only damaged trace has: a misprediction of no branch,
 * and an exception or a Q element that is committed before its address. This follows the packets to
 * find them, before they can spoil what the decoder does next.
 */
#pragma once

#include "base/common.h"

struct _ocsd_etmv4_i_pkt;

/* All zeroes but `deepest` is a decoder that waits for its trace info. */
struct etm_guard {
	uint32_t deepest; /* TRCIDR8: beyond so many speculative elements, the oldest commits */
	uint32_t depth;
	uint32_t seen;  /* of those; the rest came before the trace began */
	uint64_t atoms; /* a bit for each of those, the newest lowest: whether it is a branch */
	bool is_decoding, wants_address;
};

/* Whether the packet can follow those before it. Needs OpenCSD. */
bool etm_guard_admits(struct etm_guard *guard, const struct _ocsd_etmv4_i_pkt *packet);
