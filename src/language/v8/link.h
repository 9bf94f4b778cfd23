/*
 * On arm64 a call leaves its return address in a register, and much of V8's code never builds a
 * frame. What a leaf is about to do tells whether the frame at the frame pointer is its own.
 */
#pragma once

#include "language/memory.h"

enum v8_link {
	V8_LINK_UNKNOWN,
	V8_LINK_SAVED,  /* the frame is its own, and the link register is stale */
	V8_LINK_LIVE,   /* the frame is its caller's, whose address is in the link register */
	V8_LINK_PASSED, /* likewise, as far as it goes: it only jumps to other code */
};

enum v8_link v8_link_at(struct target_memory *memory, uint64_t pc);
