/*
 * The few instructions of 32-bit arm that tell the state of a frame. A sample does not say whether
 * its code is arm or Thumb, so both are tried.
 */
#include "unwind/prologue.h"

enum { LR = 14, PC = 15, PUSH = 0xe92d, POP = 0xe8bd, NARROW_PUSH = 0xb4, NARROW_POP = 0xbc };

/* Both ways to read one instruction. A 16-bit Thumb instruction is the high half of `thumb`. */
struct readings {
	uint32_t arm, thumb;
};

static struct readings read_at(const struct machine_code *code, uint64_t address)
{
	struct cursor in = cursor_over(code_from(code, address), false);
	uint32_t first = cursor_u16(&in), second = cursor_u16(&in);

	return (struct readings){address % 4 ? 0 : second << 16 | first, first << 16 | second};
}

bool arm_follows_system_call(const struct machine_code *code, uint64_t address)
{
	return read_at(code, address - 4).arm == 0xef000000 ||
	       read_at(code, address - 2).thumb >> 16 == 0xdf00;
}

/* Of vpop; 0 for any other instruction. */
static unsigned popped_float_bytes(struct readings insn)
{
	uint32_t word = (insn.arm & 0xffbf0f00) == 0xecbd0b00 ? insn.arm : insn.thumb;

	return (word & 0xffbf0f00) == 0xecbd0b00 ? 4 * (word & 0xff) : 0;
}

/* The registers of a 32-bit push or pop; 0 for any other instruction. */
static unsigned wide_list(struct readings insn, uint16_t opcode)
{
	uint32_t word = insn.arm >> 16 == opcode ? insn.arm : insn.thumb;

	return word >> 16 == opcode ? word & 0xffff : 0;
}

/* Of any push or pop, with the link register for the program counter. */
static unsigned any_list(struct readings insn, uint16_t wide_opcode, uint8_t narrow_opcode)
{
	unsigned mask = wide_list(insn, wide_opcode);

	if (!mask && insn.thumb >> 25 == narrow_opcode >> 1)
		return insn_bits(insn.thumb, 23, 16) | insn_bits(insn.thumb, 24, 24) << LR;
	return (mask & ~(1U << PC)) | mask >> PC << LR;
}

/* A list that has all that the frame saves was read the right way. */
static bool covers(unsigned list, unsigned saved)
{
	return saved && (list & saved) == saved;
}

static unsigned saved_registers(const struct cfi_row *row)
{
	unsigned mask = 0;

	for (unsigned slot = 0; slot <= LR; slot++)
		mask |= (unsigned)(row->regs[slot].how == CFI_AT_OFFSET) << slot;
	return mask;
}

bool arm_is_at_frame_edge(const struct machine_code *code, uint64_t address, struct cfi_row *row)
{
	struct readings insn = read_at(code, address);
	unsigned floats = popped_float_bytes(insn), saved = saved_registers(row);
	unsigned popped = any_list(floats ? read_at(code, address + 4) : insn, POP, NARROW_POP);
	struct cfi_row rest = {.cfa = {.how = CFI_IN_REGISTER, .base = code->arch->sp}, .ra = LR};
	unsigned just_popped = wide_list(read_at(code, address - 4), POP);
	bool returns = insn.arm == 0xe12fff1e || insn.thumb >> 16 == 0x4770; /* bx lr */

	if (returns || covers(any_list(insn, PUSH, NARROW_PUSH), saved | 1 << LR) ||
	    covers(just_popped, saved | 1 << LR)) {
		*row = rest;
		return true;
	}
	if (!covers(popped, saved))
		return false;
	for (unsigned slot = LR + 1; slot--;) {
		if (!(popped >> slot & 1))
			continue;
		rest.cfa.offset += 4;
		rest.regs[slot] =
			(struct cfi_rule){.how = CFI_AT_OFFSET, .offset = -rest.cfa.offset};
	}
	rest.cfa.offset += floats;
	*row = rest;
	return true;
}
