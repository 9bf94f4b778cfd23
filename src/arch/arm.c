/* The table of 32-bit arm. */
#include <elf.h>

#include "arch/arch.h"

static const char *const names[] = {"r0", "r1", "r2",  "r3", "r4", "r5", "r6", "r7",
				    "r8", "r9", "r10", "fp", "ip", "sp", "lr", "pc"};

static const uint8_t slots[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, SLOT_PC};

/* sigreturn and rt_sigreturn: in arm code, in the kernel's Thumb code and in glibc's. */
static const struct trampoline trampolines[] = {
	{{0x7077, 0xe3a0}, 2, 32, 32},         {{0x70ad, 0xe3a0}, 2, 160, 160},
	{{0x2777, 0xdf00}, 2, 32, 32},         {{0x27ad, 0xdf00}, 2, 160, 160},
	{{0xf04f, 0x0777, 0xdf00}, 3, 32, 32}, {{0xf04f, 0x07ad, 0xdf00}, 3, 160, 160},
};

/* The instruction set is not known here, so either is taken, and no target is trusted. */
static bool ends_in_call(struct bytes code, bool big_endian, struct insn *call)
{
	(void)big_endian;
	if (code.size < 4)
		return false;
	uint32_t word = load_u32(code.data + code.size - 4, false);

	*call = (struct insn){.length = 4, .flow = FLOW_CALL_INDIRECT};
	return (word & 0x0f000000) == 0x0b000000 || /* bl */
	       (word & 0xfe000000) == 0xfa000000 || /* blx */
	       (word & 0x0ffffff0) == 0x012fff30 || /* blx register */
	       (word & 0xc000f800) == 0xc000f000 || /* Thumb bl and blx */
	       (word & 0xff870000) == 0x47800000;   /* Thumb blx register */
}

const struct arch arch_arm = {
	.name = "arm",
	.word_size = 4,
	.elf_machine = EM_ARM,
	.unwind_regs = SLOT_RANGE(0, 15),
	.repair_regs = SLOT_BIT(14),
	.reg_names = names,
	.reg_count = COUNT_OF(names),
	.perf_regs = {slots, COUNT_OF(slots)},
	.signal_regs = {slots, COUNT_OF(slots)},
	.sp = 13,
	.fp = 11,
	.ra = 14,
	.has_link = true,
	.has_thumb_bit = true,
	.kept_by_call = SLOT_RANGE(4, 11) | SLOT_BIT(13),
	/* The kernel walks APCS frames only. */
	.record_fp = -12,
	.record_ra = -4,
	.record_cfa = 4,
	.code_unit = 2,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.ends_in_call = ends_in_call,
};
