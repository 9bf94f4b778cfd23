/* One step from a frame of generated code to its caller: what its parts share. */
#pragma once

#include "language/hotspot/jvm.h"

enum {
	/* In an interpreted frame, from the frame pointer. */
	RETURN_AT = 8,
	SENDER_SP_AT = -8,
	LAST_SP_AT = -16,
	METHOD_AT = -24,

	RECORD_SIZE = 16,
	MOST_ARGUMENT_BYTES = 4096,
	LARGEST_FRAME = 1 << 20,
};

struct step {
	struct jvm *jvm;
	struct hotspot_vm *vm;
	const struct hotspot_cpu *cpu;
	struct foreign_frame *frame;
	uint64_t sp, fp; /* the latter is 0 if unknown */
	bool is_exact;   /* the frame was interrupted, and may be at any instruction */
	bool is_beyond_copy;
};

struct caller {
	uint64_t ip, sp, fp;
};

/* 0 if it is not known. */
static inline uint64_t reg(const struct step *step, uint8_t slot)
{
	uint64_t value;

	return slot < SLOT_COUNT && foreign_register(step->frame, slot, &value) ? value : 0;
}

/* 0 outside the copy. */
static inline uint64_t peek(const struct step *step, uint64_t base, int64_t offset)
{
	uint64_t value;

	return foreign_word(step->frame, base + (uint64_t)offset, &value) ? value : 0;
}

/* For a word that the frame is sure to have. */
static inline uint64_t need(struct step *step, uint64_t base, int64_t offset)
{
	uint64_t address = base + (uint64_t)offset, value = 0;

	if (!foreign_word(step->frame, address, &value))
		step->is_beyond_copy |= address - step->sp < LARGEST_FRAME;
	return value;
}

/* Without the signature that a return address may have. */
static inline struct caller caller_at(const struct step *step, uint64_t ip, uint64_t sp,
				      uint64_t fp)
{
	return (struct caller){step->frame->arch->signs_returns ? ip & (SLOT_BIT(48) - 1) : ip, sp,
			       fp};
}

/* Returns true, as all of the steps do when they have found the caller. */
static inline bool enter(struct step *step, struct caller caller)
{
	step->frame->caller.ip = caller.ip;
	step->frame->caller.sp = caller.sp;
	step->frame->caller.fp = caller.fp;
	step->frame->caller.lacks_fp = !caller.fp;
	return true;
}

static inline struct finding *note(struct step *step, enum finding_kind kind)
{
	vec_push(&step->jvm->findings,
		 (struct finding){step->frame->index, step->frame->frame.ip, .kind = kind});
	return vec_last(&step->jvm->findings);
}

static inline struct code_blob *blob_at(const struct step *step, uint64_t address)
{
	return code_cache_find(&step->jvm->code, step->vm, address);
}

/* On entry to a method: the stack pointer that its caller will have back. */
static inline uint64_t sender_sp_register(const struct step *step)
{
	return reg(step, step->vm->build->release == 17 ? step->cpu->sender_sp_in_17
							: step->cpu->sender_sp);
}

/* step_interpreted.c. `is_unpacking` if the callee was of deoptimization. */
bool step_interpreted(struct step *step, bool is_unpacking);
bool fp_is_interpreted(const struct step *step);
bool skip_to_ancestor(struct step *step);

/* step_guess.c. A guess is taken only if the frame that it leads to bears it out. */

/* Of code that is not known any more it says yes: the next step shows that. */
bool may_return_to(const struct step *step, uint64_t ip);

bool guess_from_entry(struct step *step);
bool guess_from_exit(struct step *step, const struct stretch *exit);
bool guess_near_top(struct step *step);
bool guess_in_stub(struct step *step, const struct code_blob *blob);
bool guess_carrier(struct step *step);
