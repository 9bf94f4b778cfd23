/* One step from a frame to its caller, through registers and a copy of the stack. */
#pragma once

#include "unwind/backtrace.h"

struct walk {
	struct backtrace *trace;
	const struct arch *arch;
	passed_frames *passed;
	struct bytes stack;
	uint64_t stack_address, first_fp;
	uint64_t sampled; /* the slots that the sample, or the last signal frame, gave */
	bool changed_stacks;
	bool doubts_fp;     /* the last frame's, which the kernel's walk believed */
	enum stack_end end; /* why the last step failed */
};

static inline bool peek_word(const struct walk *walk, uint64_t address, uint64_t *value)
{
	uint64_t offset = address - walk->stack_address;
	bool big_endian = walk->trace->big_endian;

	if (offset >= walk->stack.size || walk->stack.size - offset < walk->arch->word_size)
		return false;
	*value = walk->arch->word_size == 8 ? load_u64(walk->stack.data + offset, big_endian)
					    : load_u32(walk->stack.data + offset, big_endian);
	return true;
}

static inline bool is_in_red_zone(const struct walk *walk, uint64_t address)
{
	const uint64_t largest = 512; /* that any ABI keeps below the stack pointer */

	return walk->stack_address - address - 1 < largest;
}

static inline bool is_known(const struct backtrace *trace, unsigned slot)
{
	return slot < SLOT_COUNT && trace->known >> slot & 1;
}

/* Adds the caller of the last frame, by its rule or else by the frame pointer. */
bool walk_step(struct walk *walk);

/* For the last frame, if its rule needs a word from below the copy. */
bool red_zone_find_cfa(struct walk *walk, const struct cfi_rule *rule, uint64_t *cfa);

/*
 * Whose record does the frame pointer point at, in code that has no rule? Code that never sets the
 * register inherits an older frame's. That record is as valid as any, and skips the callers
 * between.
 */
enum frame_owner {
	OWNER_SELF,
	OWNER_CALLER_OR_SELF, /* the code keeps records, but may be in a prologue or an epilogue */
	OWNER_UNKNOWN,
	OWNER_NEEDLESS, /* there is a rule after all */
};

/* For the last frame. `rule` is set with OWNER_NEEDLESS. */
enum frame_owner frame_owner_judge(struct walk *walk, struct rule *rule);
