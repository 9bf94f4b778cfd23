/*
 * The calls that a stretch of machine code makes, and the jumps by which it leaves. A routine is
 * what one symbol, or else one entry of CFI, covers. Any thread may ask. Addresses are
 * link-time addresses.
 */
#pragma once

#include "unwind/binary.h"

/* With neither a name nor an address, it goes through a pointer. */
struct destination {
	const char *name; /* for the dynamic linker to find */
	uint64_t address;
};

struct transfer {
	uint64_t start, end; /* of the instruction */
	struct destination to;
	bool is_conditional;
	bool may_lack_call_site; /* clang's DWARF has none for a jump without a base register */
};

typedef VEC(struct transfer) transfer_list;

struct routine {
	struct binary *binary;
	uint64_t start, end;
	const char *name; /* NULL without a symbol */
	bool is_stub;     /* no function, but a way to one: a PLT entry, a veneer, a retpoline */
	bool is_fragment; /* known to be only a part of a function, as its cold paths are */

	_Atomic(struct routine_code *) code; /* NULL until it is decoded */
};

/* NULL if the image's code cannot be had, or we cannot decode it. */
struct binary *routine_binary_of(struct image *image);

/* NULL if its bounds are unknown. It lasts as long as the binary. */
struct routine *routine_at(struct binary *binary, uint64_t address);

/* Whether a call or jump to `address` starts the routine anew. */
bool routine_is_entered_at(const struct routine *routine, uint64_t address);

/* They include each jump through a pointer that may leave. */
const transfer_list *routine_exits(struct routine *routine);

bool routine_makes_calls(struct routine *routine);

/* The call that the bytes before `address` seem to be. On x86 they may be other instructions'. */
bool routine_peek_call(struct binary *binary, uint64_t address, struct transfer *call);

/* Whether decoding from the routine's start finds that call. */
bool routine_has_call(struct routine *routine, const struct transfer *call);
