/* Why a call chain ends where it does. The BPF programs include this file too. */
#pragma once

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
