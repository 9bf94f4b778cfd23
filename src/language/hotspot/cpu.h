/* What differs between HotSpot's ports: the interpreter's registers, and its code. */
#pragma once

#include "unwind/prologue.h"

enum stretch_kind {
	STRETCH_ENTRY,     /* before a method's frame is linked */
	STRETCH_LINKED,    /* after that, until it holds the sender's stack pointer */
	STRETCH_FILLING,   /* and then until it holds the method and the bcp */
	STRETCH_INTRINSIC, /* a method that never gets a frame */
	STRETCH_EXIT,      /* after the frame is unlinked */
	STRETCH_DEOPT,     /* where frames that were compiled go on */
};

/* Code of the interpreter in which its frame is not simply the one at the frame pointer. */
struct stretch {
	uint64_t start, end;
	enum stretch_kind kind;

	/* In an exit, the registers that hold these. NO_SLOT while it is on the stack. */
	uint8_t return_address, sender_sp;
};

typedef VEC(struct stretch) stretch_list;

struct hotspot_cpu {
	const struct arch *arch;

	/* Slots of registers. `sender_sp` is the caller's stack pointer, on entry to a method. */
	uint8_t method, bcp, sender_sp, sender_sp_in_17;
	uint8_t held_return; /* where the return address is while arguments are moved */

	int8_t bcp_at; /* in an interpreted frame, in bytes from the frame pointer */

	/* These take one codelet of the interpreter. The first is false if it builds no frame. */
	bool (*find_entry)(const struct machine_code *codelet, stretch_list *stretches);
	void (*find_exits)(const struct machine_code *codelet, stretch_list *stretches);
};

extern const struct hotspot_cpu hotspot_x86_64, hotspot_arm64;

static inline void stretch_add(stretch_list *stretches, uint64_t start, uint64_t end,
			       enum stretch_kind kind)
{
	vec_push(stretches, (struct stretch){start, end, kind, NO_SLOT, NO_SLOT});
}

/* Where the code from `at` on has left the interpreter's frame for good. */
static inline uint64_t stretch_end(const struct machine_code *codelet, uint64_t at)
{
	const int longest = 48;
	struct insn insn;

	for (int i = 0; i < longest && code_decode(codelet, at, &insn); i++) {
		at += insn.length;
		if (insn.flow == FLOW_JUMP_INDIRECT || insn.flow == FLOW_RETURN)
			break;
	}
	return at;
}
