/* The chain of one sample while it is made: what the stack walk and the repair share. */
#pragma once

#include "unwind/rule.h"

/* Where in its copy of the stack a walk found its first return addresses. */
struct footprint {
	uint16_t count, offsets[63];
};

struct backtrace {
	struct rule_cache *cache;
	const struct unwind_input *input;
	const struct arch *arch; /* of the task */
	bool big_endian;

	chain_frames *frames;
	struct rule rule; /* of the last frame */

	/* The registers of the last frame. */
	uint64_t regs[SLOT_COUNT];
	uint64_t known; /* a mask of slots */

	bool leaf_may_be_frameless; /* so the kernel's walk may lack its caller */
	struct live_code *live_code;
	struct footprint *footprint;
};

/* Why a stack ends at generated code whose frame pointer cannot be followed. */
static inline enum stack_end backtrace_end_in_generated(const struct backtrace *trace)
{
	const struct code_space *space = &trace->input->space;

	if (space->keeps_frames)
		return STACK_END_BAD_FRAME;
	return space->runtime == RUNTIME_HOTSPOT ? STACK_END_JVM_CODE : STACK_END_GENERATED_CODE;
}

static inline void backtrace_add(struct backtrace *trace, struct chain_frame frame,
				 struct rule rule)
{
	/* The vdso calls nothing outside itself, so what returns into it is a signal handler. */
	if (UNLIKELY(rule.kind == RULE_NO_FILE) && rule.flags & RULE_IN_VDSO &&
	    frame.flags & FRAME_RETURN && !(trace->rule.flags & RULE_IN_VDSO)) {
		rule.kind = RULE_SIGNAL;
		rule.flags |= RULE_IS_TRAMPOLINE;
	}
	/* No call led to a trampoline, so its address is exact. */
	if (UNLIKELY(rule.flags & RULE_IS_TRAMPOLINE))
		frame.flags = FRAME_SIGNAL;
	vec_push(trace->frames, frame);
	trace->rule = rule;
}

/* Whether the last frame, in a vdso that we lack, is the trampoline that a handler returned to. */
static inline bool backtrace_left_handler(const struct backtrace *trace, uint64_t link)
{
	const uint64_t trampoline_size = 12;

	return trace->rule.kind == RULE_NO_FILE && trace->rule.flags & RULE_IN_VDSO &&
	       vec_last(trace->frames)->ip - link <= trampoline_size;
}

/* A frame whose registers the walk has not restored, in case it never needs them. */
struct passed_frame {
	uint64_t cfa;
	const struct packed_row *row;
};

typedef VEC(struct passed_frame) passed_frames;

/* Adds the frames that the registers and the stack copy give. `passed` is scratch space. */
enum stack_end stack_walk(struct backtrace *trace, passed_frames *passed);

/* Adds the true frames of the kernel's walk. */
enum stack_end repair_walk(struct backtrace *trace);

/*
 * Goes on with the kernel's walk, whose entry `next` is from the record that the last frame's
 * frame pointer points at. If `is_strict`, a frame without a record ends the chain.
 */
enum stack_end repair_rest(struct backtrace *trace, size_t next, bool is_strict);

/* False if the frame is in no executable mapping. */
bool backtrace_site(struct backtrace *trace, struct chain_frame frame, struct site *site);

/* NULL without its file, or if nothing gives its bounds. */
const struct procedure *backtrace_procedure(struct backtrace *trace, struct chain_frame frame,
					    struct site *site);

/* Whether `link`, a return address, is in the function of the last frame. */
enum sameness backtrace_compare_link(struct backtrace *trace, struct chain_frame link);

/* Whether the code shows that the call before `caller` cannot have entered the last frame. */
bool backtrace_calls_other(struct backtrace *trace, struct chain_frame caller);

bool backtrace_is_function_start(struct backtrace *trace, uint64_t address);

/* Whether only the start of a process or thread can be above the last frame. */
bool backtrace_is_at_startup(struct backtrace *trace);
