/* A call chain while it is built and repaired, and why it ends where it does. */
#pragma once

#include "base/vec.h"

/* `sonde record` stores these numbers in four bits of each sample: never renumber them. */
enum stack_end {
	STACK_END_UNKNOWN = 0, /* the kernel walked it, and nothing says that it is cut */
	STACK_END_ROOT = 1,
	STACK_END_COPY_EXHAUSTED = 2, /* the stack goes on beyond the copied bytes */
	STACK_END_DEPTH_LIMIT = 3,    /* the kernel's limit on frames, or ours */
	STACK_END_NO_UNWIND_INFO = 4,
	STACK_END_MISSING_FILE = 5,    /* the image of the last frame could not be had */
	STACK_END_BAD_FRAME = 6,       /* a frame pointer or return address that cannot be right */
	STACK_END_OTHER_STACK = 7,     /* the rest is on another, as after sigaltstack() */
	STACK_END_NO_USER_STACK = 8,   /* the sample should have a user part and has none */
	STACK_END_TRACE_START = 9,     /* hardware trace did not see the calls before this frame */
	STACK_END_ABSENT_PAGE = 10,    /* the copy ends early, at a page that is not in memory */
	STACK_END_GENERATED_CODE = 11, /* whose frame pointer may be an older frame's, or data */
	STACK_END_JVM_CODE = 12, /* the same in a JVM that was not seen to keep frame pointers */
	STACK_END_JVM_UNCHECKED = 13, /* the kernel's walk led through such a JVM's code */
	STACK_END_COUNT,
};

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
