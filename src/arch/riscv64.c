/* The table of riscv64, and its instructions as far as frames need them. */
#include <elf.h>

#include "arch/arch.h"

enum { ZERO = 0, RA = 1, SP = 2, T1 = 6, S0 = 8, AUIPC = 0x17, JALR = 0x67 };

static const char *const names[] = {
	"pc", "ra", "sp", "gp", "tp",  "t0",  "t1", "t2", "s0", "s1", "a0",
	"a1", "a2", "a3", "a4", "a5",  "a6",  "a7", "s2", "s3", "s4", "s5",
	"s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
};

static const uint8_t slots[] = {SLOT_PC, RA, SP, 3,  4,  5,  6,  7,  S0, 9,  10,
				11,      12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
				22,      23, 24, 25, 26, 27, 28, 29, 30, 31};

static const struct trampoline trampolines[] = {
	{{0x0893, 0x08b0, 0x0073, 0x0000}, 4, 304, 304}, /* li a7, 139; ecall */
};

/* Immediates are scattered: this moves bits `high` to `low` so that they start at bit `to`. */
static uint32_t piece(uint32_t word, unsigned high, unsigned low, unsigned to)
{
	return insn_bits(word, high, low) << to;
}

static void add_write(struct insn *insn, enum insn_op_kind kind, unsigned reg, unsigned base,
		      int64_t value)
{
	if (reg != ZERO)
		insn_add_op(insn, kind, reg, base == ZERO ? NO_SLOT : base, value);
}

static void set_indirect_flow(struct insn *insn, unsigned link, unsigned base)
{
	if (link == RA)
		insn->flow = FLOW_CALL_INDIRECT;
	else if (link == T1 || base == RA) /* a PLT stub links through t1 */
		insn->flow = FLOW_RETURN;
	else
		insn->flow = FLOW_JUMP_INDIRECT;
}

static void set_direct_flow(struct insn *insn, unsigned link, int64_t target)
{
	/* Any other link register belongs to millicode, which moves the stack pointer. */
	insn_set_flow(insn, link == RA ? FLOW_CALL : link == ZERO ? FLOW_JUMP : FLOW_TRAP, target);
}

static void decode_full(uint32_t word, struct insn *insn)
{
	unsigned reg = insn_bits(word, 11, 7), base = insn_bits(word, 19, 15);
	unsigned other = insn_bits(word, 24, 20), opcode = word & 0x7f;
	unsigned function = insn_bits(word, 14, 12);

	if (opcode == 0x6f)
		set_direct_flow(insn, reg,
				sign_extend(piece(word, 31, 31, 20) | piece(word, 30, 21, 1) |
						    piece(word, 20, 20, 11) |
						    piece(word, 19, 12, 12),
					    21));
	else if (opcode == JALR)
		set_indirect_flow(insn, reg, base);
	else if (opcode == 0x63)
		insn_set_flow(insn, FLOW_BRANCH,
			      sign_extend(piece(word, 31, 31, 12) | piece(word, 30, 25, 5) |
						  piece(word, 11, 8, 1) | piece(word, 7, 7, 11),
					  13));
	else if (word == 0x00100073)
		insn->flow = FLOW_TRAP;
	else if (opcode == 0x23 && function == 3)
		insn_add_op(insn, OP_STORE, other, base,
			    sign_extend(piece(word, 31, 25, 5) | reg, 12));
	else if (opcode == 0x03 && function == 3)
		add_write(insn, OP_LOAD, reg, base, insn_signed_bits(word, 31, 20));
	else if ((opcode == 0x13 || opcode == 0x1b) && function == 0)
		add_write(insn, OP_SET, reg, base, insn_signed_bits(word, 31, 20));
	else if (opcode == 0x37)
		add_write(insn, OP_SET, reg, ZERO, sign_extend(word & 0xfffff000, 32));
	else if ((word & 0xbe00707f) == 0x33)
		add_write(insn, word >> 30 ? OP_SUBTRACT : OP_ADD, reg, base, other);
	else if (opcode == 0x03 || opcode == 0x13 || opcode == AUIPC || opcode == 0x1b ||
		 opcode == 0x2f || opcode == 0x33 || opcode == 0x3b)
		add_write(insn, OP_CLOBBER, reg, ZERO, 0);
}

static void decode_compressed_register(uint32_t word, struct insn *insn)
{
	unsigned reg = insn_bits(word, 11, 7), other = insn_bits(word, 6, 2);
	bool is_second_form = word >> 12 & 1;

	if (other && is_second_form)
		add_write(insn, OP_ADD, reg, reg, other);
	else if (other)
		add_write(insn, OP_SET, reg, other, 0);
	else if (reg)
		set_indirect_flow(insn, is_second_form ? RA : ZERO, reg);
	else
		insn->flow = FLOW_TRAP;
}

static void decode_compressed(uint32_t word, struct insn *insn)
{
	unsigned reg = insn_bits(word, 11, 7), short_reg = 8 + insn_bits(word, 4, 2);
	int64_t small = sign_extend(piece(word, 12, 12, 5) | insn_bits(word, 6, 2), 6);

	/* In octal: the quadrant, then the function. */
	switch (piece(word, 1, 0, 3) | insn_bits(word, 15, 13)) {
	case 000: /* c.addi4spn */
		add_write(insn, OP_SET, short_reg, SP,
			  piece(word, 12, 11, 4) | piece(word, 10, 7, 6) | piece(word, 6, 6, 2) |
				  piece(word, 5, 5, 3));
		break;
	case 002: /* c.lw */
	case 003: /* c.ld */
		insn_clobber(insn, short_reg);
		break;
	case 010: /* c.addi */
	case 011: /* c.addiw */
		add_write(insn, OP_SET, reg, reg, small);
		break;
	case 012: /* c.li */
		add_write(insn, OP_SET, reg, ZERO, small);
		break;
	case 013: /* c.lui, c.addi16sp */
		if (reg != SP)
			add_write(insn, OP_SET, reg, ZERO, small * 4096);
		else
			add_write(insn, OP_SET, SP, SP,
				  sign_extend(piece(word, 12, 12, 9) | piece(word, 6, 6, 4) |
						      piece(word, 5, 5, 6) | piece(word, 4, 3, 7) |
						      piece(word, 2, 2, 5),
					      10));
		break;
	case 014: /* shifts and logic */
		insn_clobber(insn, 8 + insn_bits(word, 9, 7));
		break;
	case 015: /* c.j */
		insn_set_flow(insn, FLOW_JUMP,
			      sign_extend(piece(word, 12, 12, 11) | piece(word, 11, 11, 4) |
						  piece(word, 10, 9, 8) | piece(word, 8, 8, 10) |
						  piece(word, 7, 7, 6) | piece(word, 6, 6, 7) |
						  piece(word, 5, 3, 1) | piece(word, 2, 2, 5),
					  12));
		break;
	case 016: /* c.beqz */
	case 017: /* c.bnez */
		insn_set_flow(insn, FLOW_BRANCH,
			      sign_extend(piece(word, 12, 12, 8) | piece(word, 11, 10, 3) |
						  piece(word, 6, 5, 6) | piece(word, 4, 3, 1) |
						  piece(word, 2, 2, 5),
					  9));
		break;
	case 020: /* c.slli */
	case 022: /* c.lwsp */
		add_write(insn, OP_CLOBBER, reg, ZERO, 0);
		break;
	case 023: /* c.ldsp */
		add_write(insn, OP_LOAD, reg, SP,
			  piece(word, 12, 12, 5) | piece(word, 6, 5, 3) | piece(word, 4, 2, 6));
		break;
	case 024:
		decode_compressed_register(word, insn);
		break;
	case 027: /* c.sdsp */
		insn_add_op(insn, OP_STORE, insn_bits(word, 6, 2), SP,
			    piece(word, 12, 10, 3) | piece(word, 9, 7, 6));
		break;
	default:
		break;
	}
}

/* auipc and jalr through one register are a far call or jump, and are taken as one instruction. */
static bool decode_far(uint32_t first, uint32_t second, struct insn *insn)
{
	if ((first & 0x7f) != AUIPC || (second & 0x707f) != JALR ||
	    insn_bits(first, 11, 7) != insn_bits(second, 19, 15))
		return false;
	insn->length = 8;
	set_direct_flow(insn, insn_bits(second, 11, 7),
			sign_extend(first & 0xfffff000, 32) + insn_signed_bits(second, 31, 20));
	return true;
}

static bool decode(struct bytes code, bool big_endian, struct insn *insn)
{
	(void)big_endian;
	if (code.size < 2 || !load_u16(code.data, false))
		return false;
	*insn = (struct insn){.length = (code.data[0] & 3) == 3 ? 4 : 2};
	if (code.size < insn->length)
		return false;
	if (insn->length == 2)
		decode_compressed(load_u16(code.data, false), insn);
	else if (code.size < 8 ||
		 !decode_far(load_u32(code.data, false), load_u32(code.data + 4, false), insn))
		decode_full(load_u32(code.data, false), insn);
	return true;
}

static bool ends_in_call(struct bytes code, bool big_endian, struct insn *call)
{
	for (size_t length = 8; length >= 2; length /= 2)
		if (insn_last_is_call(decode, code, length, big_endian, call))
			return true;
	return false;
}

const struct arch arch_riscv64 = {
	.name = "riscv64",
	.word_size = 8,
	.elf_machine = EM_RISCV,
	.unwind_regs = SLOT_RANGE(0, 31),
	/* The kernel's walk loses the first saved return address; a small frame's is in here. */
	.repair_regs = SLOT_RANGE(0, SP) | SLOT_BIT(S0),
	.repair_stack = 256,
	.reg_names = names,
	.reg_count = COUNT_OF(names),
	.perf_regs = {slots, COUNT_OF(slots)},
	.signal_regs = {slots, COUNT_OF(slots)},
	.sp = SP,
	.fp = S0,
	.ra = RA,
	.has_link = true,
	.kept_by_call = SLOT_RANGE(SP, 4) | SLOT_RANGE(S0, 9) | SLOT_RANGE(18, 27),
	.record_fp = -16,
	.record_ra = -8,
	.walk_start = WALK_LINK_REPLACES,
	.code_unit = 2,
	.trampolines = trampolines,
	.trampoline_count = COUNT_OF(trampolines),
	.ends_in_call = ends_in_call,
	.decode = decode,
};
