/* How much of its frame a blob has built at an address, found by reading its code from there. */
#pragma once

#include "language/hotspot/code_cache.h"

struct frame_shape {
	uint8_t base; /* the slot of a register, or NO_SLOT if the shape is not known */
	int32_t size; /* from there to the caller's stack pointer */

	/* From the caller's stack pointer; 0 if the register still has the value. */
	int32_t return_at, fp_at;
};

/* Each finished frame ends with the caller's frame pointer and the return address. */
static inline struct frame_shape whole_frame(uint8_t base, int64_t size)
{
	return (struct frame_shape){base, (int32_t)size, -8, -16};
}

/* Just after the call. */
static inline struct frame_shape no_frame(const struct arch *arch)
{
	return (struct frame_shape){arch->sp, arch->has_link ? 0 : 8, arch->has_link ? 0 : -8, 0};
}

struct frame_shape shape_in_nmethod(const struct code_blob *blob, uint64_t address);
struct frame_shape shape_in_stub(struct hotspot_vm *vm, struct code_blob *blob,
				 struct chain_frame frame);
