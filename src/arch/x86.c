/* The tables of x86_64 and i386. */
#include <elf.h>

#include "arch/arch.h"

static const char *const names[] = {
	"AX", "BX", "CX", "DX", "SI", "DI", "BP",  "SP",  "IP",  "FLAGS", "CS",  "SS",
	"DS", "ES", "FS", "GS", "R8", "R9", "R10", "R11", "R12", "R13",   "R14", "R15",
};

enum {
	PERF_BP_SP_IP = 0x1c0,
	LONGEST_CALL = 7, /* without its prefixes */
};

static const uint8_t perf_slots_64[] = {
	0,       3,       2,       1,       4, 5, 6,  7,  SLOT_PC, NO_SLOT, NO_SLOT, NO_SLOT,
	NO_SLOT, NO_SLOT, NO_SLOT, NO_SLOT, 8, 9, 10, 11, 12,      13,      14,      15,
};
static const uint8_t signal_slots_64[] = {8, 9, 10, 11, 12, 13, 14, 15,     5,
					  4, 6, 3,  1,  0,  2,  7,  SLOT_PC};
static const struct trampoline trampolines_64[] = {
	{{0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05}, 9, 40, 40}, /* mov $15, %rax; syscall */
	{{0xb8, 15, 0, 0, 0, 0x0f, 0x05}, 7, 40, 40},
};

static const uint8_t perf_slots_32[] = {0, 3, 1, 2, 6, 7, 5, 4, SLOT_PC};
static const uint8_t signal_slots_32[] = {7, 6, 5, 4, 3, 2, 1, 0, NO_SLOT, NO_SLOT, SLOT_PC};
static const struct trampoline trampolines_32[] = {
	{{0x58, 0xb8, 119, 0, 0, 0, 0xcd, 0x80}, 8, 20, 16}, /* pop; sigreturn */
	{{0xb8, 173, 0, 0, 0, 0xcd, 0x80}, 7, 176, 176},     /* rt_sigreturn */
};

/* Calls are encoded alike in both modes. */
static bool ends_in_call(struct bytes code, bool big_endian, struct insn *call)
{
	if (insn_last_is_call(x86_decode_64, code, 5, big_endian, call))
		return true;
	for (size_t length = 2; length <= LONGEST_CALL; length++)
		if (insn_last_is_call(x86_decode_64, code, length, big_endian, call))
			return true;
	return false;
}

const struct arch arch_x86_64 = {
	.name = "x86_64",
	.word_size = 8,
	.elf_machine = EM_X86_64,
	.compat = &arch_i386,
	.unwind_regs = 0xff01ff,
	.repair_regs = PERF_BP_SP_IP,
	.repair_stack = 64,
	.reg_names = names,
	.reg_count = COUNT_OF(names),
	.perf_regs = {perf_slots_64, COUNT_OF(perf_slots_64)},
	.signal_regs = {signal_slots_64, COUNT_OF(signal_slots_64)},
	.sp = 7,
	.fp = 6,
	.ra = 16,
	.kept_by_call = SLOT_BIT(3) | SLOT_RANGE(6, 7) | SLOT_RANGE(12, 15),
	.record_ra = 8,
	.record_cfa = 16,
	.code_unit = 1,
	.trampolines = trampolines_64,
	.trampoline_count = COUNT_OF(trampolines_64),
	.ends_in_call = ends_in_call,
	.decode = x86_decode_64,
	.skip = x86_skip_64,
};

const struct arch arch_i386 = {
	.name = "i386",
	.word_size = 4,
	.elf_machine = EM_386,
	.unwind_regs = 0x1ff,
	.repair_regs = PERF_BP_SP_IP,
	.repair_stack = 64,
	.reg_names = names,
	.reg_count = 16,
	.perf_regs = {perf_slots_32, COUNT_OF(perf_slots_32)},
	.signal_regs = {signal_slots_32, COUNT_OF(signal_slots_32)},
	.sp = 4,
	.fp = 5,
	.ra = 8,
	.kept_by_call = SLOT_RANGE(3, 7),
	.record_ra = 4,
	.record_cfa = 8,
	.code_unit = 1,
	.trampolines = trampolines_32,
	.trampoline_count = COUNT_OF(trampolines_32),
	.ends_in_call = ends_in_call,
};
