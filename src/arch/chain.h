/* A call chain while it is built and repaired, and why it ends where it does. */
#pragma once

#include "arch/stack_end.h"
#include "base/vec.h"

static inline bool stack_end_is_cut(enum stack_end end)
{
	return end > STACK_END_ROOT;
}

/* The name in machine-readable output, such as "root" or "stack_copy_exhausted". */
const char *stack_end_name(enum stack_end end);

enum frame_flag {
	FRAME_RETURN = 1 << 0,  /* a return address: the call is just before it */
	FRAME_SIGNAL = 1 << 1,  /* a signal trampoline */
	FRAME_MISSING = 1 << 2, /* no address: it stands for frames that the walk passed over */
};

struct chain_frame {
	uint64_t ip;
	uint32_t flags; /* enum frame_flag */
};

#define MISSING_FRAME ((struct chain_frame){0, FRAME_MISSING})

/* Whether two addresses are in one function. */
enum sameness { SAME_FUNCTION, OTHER_FUNCTION, UNKNOWN_FUNCTION };

/* The address whose function, line and unwind rule are this frame's. */
static inline uint64_t chain_frame_pc(struct chain_frame frame)
{
	return frame.ip - (frame.flags & FRAME_RETURN ? 1 : 0);
}

/* Leaf first. */
typedef VEC(struct chain_frame) chain_frames;
