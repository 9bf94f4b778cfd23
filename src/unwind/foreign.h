/* Frames that a run time lays out in its own way, and that only its provider can step over. */
#pragma once

#include "arch/arch.h"
#include "base/cursor.h"

enum foreign_step {
	FOREIGN_PASSES,  /* the unwinder is to step as it would */
	FOREIGN_STEPPED, /* `caller` is set */
	FOREIGN_ENDS,    /* `end` is set */
};

/* The last frame of a chain that is being unwound from a copy of the stack. */
struct foreign_frame {
	const struct arch *arch;
	struct chain_frame frame;
	size_t index;      /* in the chain */
	bool is_generated; /* its code is in no file */
	bool lacks_cfi;    /* it is generated, or in a file that has none for it */
	bool lacks_rule;   /* nor does its code tell */

	const uint64_t *regs; /* by slot, which is mostly the DWARF number */
	uint64_t known;       /* a mask of slots */

	struct bytes stack;
	uint64_t stack_address;
	enum stack_end end; /* at first, the one for a frame that lies beyond the copy */

	struct {
		uint64_t ip, sp, fp;
		bool lacks_fp;
	} caller;
};

static inline bool foreign_register(const struct foreign_frame *frame, unsigned slot,
				    uint64_t *value)
{
	*value = frame->regs[slot];
	return frame->known >> slot & 1;
}

/* A word of the stack as it was at the sample. False beyond the copy. */
static inline bool foreign_word(const struct foreign_frame *frame, uint64_t address,
				uint64_t *value)
{
	uint64_t offset = address - frame->stack_address;

	if (offset >= frame->stack.size || frame->stack.size - offset < sizeof(*value))
		return false;
	memcpy(value, frame->stack.data + offset, sizeof(*value));
	return true;
}

struct foreign_stepper {
	enum foreign_step (*step)(void *context, struct foreign_frame *frame); /* or NULL */
	void *context;
};
