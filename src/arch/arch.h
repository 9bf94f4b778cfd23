/* One table for each CPU, chosen by the recording. */
#pragma once

#include "arch/chain.h"
#include "arch/insn.h"

/* Which register each word of a dump holds. */
struct register_layout {
	const uint8_t *slots; /* NO_SLOT for a word that unwinding does not need */
	size_t count;
};

/* Code that returns from a signal handler. Its stack holds the interrupted registers. */
struct trampoline {
	uint32_t code[9]; /* in units of arch.code_unit */
	uint8_t length;
	uint16_t regs_at;       /* from the stack pointer, before the first instruction */
	uint16_t regs_at_later; /* and after it */
};

/* What the kernel's walker reports between the program counter and the saved return addresses. */
enum walk_start {
	WALK_PLAIN,
	WALK_LINK_REPLACES, /* the link register, in place of the first saved address */
	WALK_LINK_ADDED,    /* the link register, and then all saved addresses */
};

struct arch {
	const char *name; /* "x86_64", "arm64", "riscv64", "ppc64", "i386" or "arm" */
	uint8_t word_size;
	uint16_t elf_machine;
	const struct arch *compat; /* of its 32-bit tasks, if we have that table */

	/* Masks of perf's register numbers, for a recorder. */
	uint64_t unwind_regs;  /* all that unwinding may need */
	uint64_t repair_regs;  /* those that the repair of a frame-pointer chain needs */
	uint16_t repair_stack; /* and the bytes of stack that it needs */

	const char *const *reg_names; /* by perf's number; NULL for a gap */
	size_t reg_count;

	struct register_layout perf_regs, signal_regs;
	uint8_t sp, fp, ra;    /* slots */
	uint8_t link_column;   /* the DWARF number of SLOT_LINK, or 0 */
	bool has_link;         /* a call leaves its return address in a register */
	bool signs_returns;    /* the high bits of a return address may hold a signature */
	bool has_thumb_bit;    /* the low bit of a return address chooses the instruction set */
	uint64_t kept_by_call; /* a mask of slots */

	/* The frame record, in bytes from the frame pointer. */
	int8_t record_fp, record_ra;
	int8_t record_cfa;   /* the caller's stack pointer, unless the record floats */
	bool record_floats;  /* it may be anywhere in the frame */
	bool has_back_chain; /* frames link by stack pointer; record_ra is in the caller's */
	enum walk_start walk_start;

	uint8_t code_unit;      /* the size of the shortest instruction */
	bool code_follows_data; /* in byte order; otherwise it is little-endian */
	const struct trampoline *trampolines;
	size_t trampoline_count;

	/* Whether `code` ends in a call. Its target counts from the end of `code`. */
	bool (*ends_in_call)(struct bytes code, bool big_endian, struct insn *call);

	/* False if `code` starts with no instruction. NULL if we cannot analyse this CPU's code. */
	insn_decode_fn *decode;

	/* Optional: goes from `at` past all but calls, and jumps out of `function`. */
	size_t (*skip)(struct bytes function, size_t at);
};

extern const struct arch arch_x86_64, arch_i386, arch_arm64, arch_arm, arch_riscv64, arch_ppc64;

/* By any name that uname or a recorder uses. NULL if we have no table for it. */
const struct arch *arch_by_name(const char *name);
const struct arch *arch_by_elf_machine(uint16_t machine, uint8_t word_size);

/* Drops what the kernel's walker adds to its own chains: zero placeholders and doubled frames. */
void arch_repair_kernel_chain(const struct arch *arch, bool is_tracepoint, chain_frames *frames);

typedef enum sameness same_function_fn(void *context, uint64_t pc, uint64_t other_pc);

/*
 * Call it first: makes a placeholder of a link register that only points back into its function,
 * and of a slot that still holds the return address of the caller's previous call. A link
 * register that cannot be told from a stale one becomes a missing frame.
 */
void arch_blank_stale_links(const struct arch *arch, chain_frames *frames,
			    same_function_fn *in_same_function, void *context);
