/* What differs between HotSpot's ports: the interpreter's registers, and its code. */
#pragma once

#include "object/elf_file.h"
#include "unwind/prologue.h"

enum stretch_kind {
	STRETCH_ENTRY,     /* before a method's frame is linked */
	STRETCH_BUILDING,  /* linked, but not filled in */
	STRETCH_INTRINSIC, /* a method that never gets a frame */
	STRETCH_EXIT,      /* after the frame is unlinked */
	STRETCH_DEOPT,     /* where frames that were compiled go on */
};

/* Code of the interpreter in which its frame is not simply the one at the frame pointer. */
struct stretch {
	uint64_t start, end;
	enum stretch_kind kind;

	/* In an exit, the registers that hold these. NO_SLOT for the top of the stack. */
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

/* NULL for a CPU whose frames we do not know. */
const struct hotspot_cpu *hotspot_cpu_of(const struct elf_file *file);
