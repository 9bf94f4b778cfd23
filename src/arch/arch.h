/* One table for each CPU, chosen by the recording. */
#pragma once

#include "arch/chain.h"

struct arch {
	const char *name; /* "x86_64", "arm64", "riscv64", "ppc64", "i386" or "arm" */
	uint8_t word_size;
	uint16_t elf_machine;

	/* Masks of perf's register numbers, for a recorder. */
	uint64_t unwind_regs; /* all that unwinding may need */
	uint64_t repair_regs; /* those that the repair of a frame-pointer chain needs */

	const char *const *reg_names; /* by perf's number; NULL for a gap */
	size_t reg_count;
};

/* By any name that uname or a recorder uses. NULL if we have no table for it. */
const struct arch *arch_by_name(const char *name);
const struct arch *arch_by_elf_machine(uint16_t machine, uint8_t word_size);

/* Drops what the kernel's walker adds to its own chains: zero placeholders and doubled frames. */
void arch_repair_kernel_chain(const struct arch *arch, bool is_tracepoint, chain_frames *frames);
