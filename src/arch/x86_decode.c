/* The length of any x86_64 instruction, and the meaning of those that build and leave frames. */
#include <stdatomic.h>

#include "arch/insn.h"

enum {
	RBP = 6,
	RSP = 7,
	REX_B = 1,
	REX_R = 4,
	REX_W = 8,
	ESCAPED = 0x100, /* added to the opcodes that follow 0x0f */
	VECTOR = 0x200,  /* stands for every opcode of the later maps, of VEX and of EVEX */
	LONGEST = 15,
};

/*
 * What follows each opcode, sixteen to a row. m: ModRM. b, w, z: an immediate of 1, 2, or 2 to 4
 * bytes. B, Z: ModRM and such an immediate. v: an immediate of up to 8 bytes. a: an address.
 * e: enter's three bytes. p: this is a prefix. !: no instruction.
 */
static const char operands[] = "mmmmbz!!mmmmbz!.mmmmbz!!mmmmbz!!"
			       "mmmmbzp!mmmmbzp!mmmmbzp!mmmmbzp!"
			       "................................"
			       "!!.mppppzZbB....bbbbbbbbbbbbbbbb"
			       "BZ!Bmmmmmmmmmmmm..........!....."
			       "aaaa....bz......bbbbbbbbvvvvvvvv"
			       "BBw...BZe.w..b!.mmmm!!!.mmmmmmmm"
			       "bbbbbbbbzz!b....p.pp..mm......mm"
			       /* after 0x0f */
			       "mmmm!.....!.!m.Bmmmmmmmmmmmmmmmm"
			       "mmmm!!!!mmmmmmmm......!.m!B!!!!!"
			       "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmmBBBBmmm.mm!!mmmm"
			       "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm"
			       "...mBm!!...mBmmmmmmmmmmmmmBmmmmm"
			       "mmBmBBBm........mmmmmmmmmmmmmmmm"
			       "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmm";

struct fields {
	unsigned opcode, rex;
	bool is_16_bit;
	char operands;
	unsigned extension; /* ModRM's middle field */
	uint8_t reg;        /* the slot that this field names */
	bool is_memory, is_rip_relative, has_no_base;
	uint8_t rm; /* the other register, or the base; NO_SLOT if the address is more complex */
	int64_t displacement, immediate;
};

static uint8_t slot_of(unsigned number, bool is_extended)
{
	static const uint8_t slots[] = {0, 2, 1, 3, RSP, RBP, 4, 5};

	return is_extended ? (uint8_t)(8 + (number & 7)) : slots[number & 7];
}

static int64_t read_signed(struct cursor *in, size_t size)
{
	return sign_extend(cursor_uint(in, size), (unsigned)size * 8);
}

static void read_vector_opcode(struct cursor *in, struct fields *fields)
{
	unsigned map = 1, first = cursor_u8(in);

	if (fields->opcode != 0xc5) {
		map = first & 7;
		cursor_skip(in, fields->opcode == 0xc4 ? 1 : 2);
	}
	unsigned opcode = cursor_u8(in);

	if (map == 1 && opcode == 0x77)
		fields->operands = '.';
	else
		fields->operands =
			map == 3 || (map == 1 && operands[ESCAPED + opcode] == 'B') ? 'B' : 'm';
	fields->opcode = VECTOR;
}

static void read_opcode(struct cursor *in, struct fields *fields)
{
	unsigned byte = cursor_u8(in);

	for (; operands[byte] == 'p'; byte = cursor_u8(in))
		fields->is_16_bit |= byte == 0x66;
	if ((byte & 0xf0) == 0x40) {
		fields->rex = byte;
		byte = cursor_u8(in);
	}
	fields->opcode = byte == 0x0f ? ESCAPED + (unsigned)cursor_u8(in) : byte;
	fields->operands = operands[fields->opcode];
	if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
		read_vector_opcode(in, fields);
	} else if (fields->opcode == ESCAPED + 0x38 || fields->opcode == ESCAPED + 0x3a) {
		cursor_skip(in, 1);
		fields->opcode = VECTOR;
	}
}

static void read_modrm(struct cursor *in, struct fields *fields)
{
	unsigned modrm = cursor_u8(in), mode = modrm >> 6, base = modrm & 7;
	bool has_index = false;

	fields->extension = modrm >> 3 & 7;
	fields->reg = slot_of(fields->extension, fields->rex & REX_R);
	fields->is_memory = mode != 3;
	fields->is_rip_relative = mode == 0 && base == 5;
	if (fields->is_memory && base == 4) {
		unsigned sib = cursor_u8(in);

		base = sib & 7;
		has_index = (sib >> 3 & 7) != 4;
	}
	bool has_base = mode != 0 || base != 5;

	fields->has_no_base = !has_base && !fields->is_rip_relative;
	fields->rm = has_base && !has_index ? slot_of(base, fields->rex & REX_B) : NO_SLOT;
	if (mode == 1 || mode == 2 || !has_base)
		fields->displacement = read_signed(in, mode == 1 ? 1 : 4);
}

static void read_operands(struct cursor *in, struct fields *fields)
{
	size_t full = fields->is_16_bit && !(fields->rex & REX_W) ? 2 : 4;
	char kind = fields->operands;

	if (kind == 'm' || kind == 'B' || kind == 'Z')
		read_modrm(in, fields);
	/* Of the group that holds not, neg, mul and div, only test has an immediate. */
	if ((fields->opcode & ~1U) == 0xf6 && fields->extension < 2)
		kind = fields->opcode & 1 ? 'Z' : 'B';

	if (kind == 'b' || kind == 'B')
		fields->immediate = read_signed(in, 1);
	else if (kind == 'a' || (kind == 'v' && fields->rex & REX_W))
		fields->immediate = read_signed(in, 8);
	else if (kind == 'z' || kind == 'Z' || kind == 'v')
		fields->immediate = read_signed(in, full);
	else if (kind == 'w' || kind == 'e')
		cursor_skip(in, kind == 'w' ? 2 : 3);
}

static void add_push(struct insn *insn, unsigned reg)
{
	insn_add_op(insn, OP_SET, RSP, RSP, -8);
	if (reg != NO_SLOT)
		insn_add_op(insn, OP_STORE, reg, RSP, 0);
}

static void add_pop(struct insn *insn, unsigned reg)
{
	if (reg != NO_SLOT)
		insn_add_op(insn, OP_LOAD, reg, RSP, 0);
	insn_add_op(insn, OP_SET, RSP, RSP, 8);
}

static bool interpret_flow(const struct fields *fields, struct insn *insn)
{
	unsigned opcode = fields->opcode;
	int64_t target = insn->length + (int32_t)fields->immediate * INT64_C(1);
	int64_t pointer = fields->is_rip_relative ? insn->length + fields->displacement : 0;

	if ((opcode & ~15U) == 0x70 || (opcode & ~15U) == ESCAPED + 0x80 || (opcode & ~3U) == 0xe0)
		insn_set_flow(insn, FLOW_BRANCH, target);
	else if (opcode == 0xe9 || opcode == 0xeb)
		insn_set_flow(insn, FLOW_JUMP, target);
	else if (opcode == 0xe8)
		insn_set_flow(insn, FLOW_CALL, target);
	else if (opcode == 0xff && fields->extension == 2)
		insn_set_flow(insn, FLOW_CALL_INDIRECT, pointer);
	else if (opcode == 0xff && fields->extension == 4)
		insn_set_flow(insn, FLOW_JUMP_INDIRECT, pointer);
	else if (opcode == 0xc2 || opcode == 0xc3)
		insn->flow = FLOW_RETURN;
	else if (opcode == 0xcc || opcode == 0xf4 || opcode == ESCAPED + 0x0b)
		insn->flow = FLOW_TRAP;
	insn->has_no_base = fields->has_no_base;
	insn->absolute = (int32_t)fields->displacement;
	return insn->flow != FLOW_NEXT;
}

static bool interpret_stack(const struct fields *fields, struct insn *insn)
{
	unsigned opcode = fields->opcode;

	if ((opcode & ~7U) == 0x50) {
		add_push(insn, slot_of(opcode, fields->rex & REX_B));
	} else if ((opcode & ~7U) == 0x58) {
		add_pop(insn, slot_of(opcode, fields->rex & REX_B));
	} else if (opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
		   (opcode == 0xff && fields->extension == 6)) {
		add_push(insn, NO_SLOT);
	} else if (opcode == 0x8f || opcode == 0x9d) {
		add_pop(insn, NO_SLOT);
	} else if (opcode == 0xc9) {
		insn_add_op(insn, OP_SET, RSP, RBP, 0);
		add_pop(insn, RBP);
	} else if (opcode == 0xc8) {
		insn_clobber(insn, RSP);
		insn_clobber(insn, RBP);
	}
	return insn->op_count;
}

static bool interpret_move(const struct fields *fields, struct insn *insn)
{
	unsigned opcode = fields->opcode, reg = fields->reg, rm = fields->rm;
	bool is_arithmetic = (opcode == 0x81 || opcode == 0x83) && !fields->is_memory;

	if (!(fields->rex & REX_W) || rm == NO_SLOT)
		return false;
	if (opcode == 0x89 && fields->is_memory)
		insn_add_op(insn, OP_STORE, reg, rm, fields->displacement);
	else if (opcode == 0x89)
		insn_add_op(insn, OP_SET, rm, reg, 0);
	else if (opcode == 0x8b && fields->is_memory)
		insn_add_op(insn, OP_LOAD, reg, rm, fields->displacement);
	else if (opcode == 0x8b || opcode == 0x8d)
		insn_add_op(insn, OP_SET, reg, rm, fields->displacement);
	else if (is_arithmetic && fields->extension == 0)
		insn_add_op(insn, OP_SET, rm, rm, fields->immediate);
	else if (is_arithmetic && fields->extension == 5)
		insn_add_op(insn, OP_SET, rm, rm, -fields->immediate);
	return insn->op_count;
}

/* The common integer instructions; the others are not used on a stack or frame pointer. */
static void interpret_clobber(const struct fields *fields, struct insn *insn)
{
	unsigned opcode = fields->opcode;
	bool is_alu = opcode < 0x38 && (opcode & 5) == 1; /* all but cmp, on more than a byte */

	if ((is_alu && opcode & 2) || opcode == 0x63 || opcode == 0x69 || opcode == 0x6b ||
	    opcode == 0x8b || opcode == 0x8d || (opcode & ~15U) == ESCAPED + 0x40 ||
	    (opcode & ~9U) == ESCAPED + 0xb6)
		insn_clobber(insn, fields->reg);
	else if ((opcode & ~7U) == 0xb8)
		insn_clobber(insn, slot_of(opcode, fields->rex & REX_B));
	else if (!fields->is_memory &&
		 (is_alu || opcode == 0x87 || opcode == 0x89 || opcode == 0xc1 || opcode == 0xc7 ||
		  ((opcode == 0x81 || opcode == 0x83) && fields->extension != 7)))
		insn_clobber(insn, fields->rm);
}

bool x86_decode_64(struct bytes code, bool big_endian, struct insn *insn)
{
	struct cursor in = cursor_over(bytes_of(code.data, MIN(code.size, LONGEST)), false);
	struct fields fields = {0};

	(void)big_endian;
	read_opcode(&in, &fields);
	read_operands(&in, &fields);
	if (in.failed || fields.operands == '!' || fields.operands == 'p')
		return false;
	*insn = (struct insn){.length = (uint8_t)(in.at - code.data)};
	if (!interpret_flow(&fields, insn) && !interpret_stack(&fields, insn) &&
	    !interpret_move(&fields, insn))
		interpret_clobber(&fields, insn);
	return true;
}

enum { SIZE_MASK = 15, IS_RELATIVE = 16, NEEDS_DECODING = 32 };

/* The size from the opcode on, and those flags, of each instruction that starts with such bytes. */
static uint8_t find_shape(bool is_escaped, uint8_t opcode, uint8_t second)
{
	const uint8_t code[LONGEST + 1] = {0x0f, opcode, second};
	bool goes_on = is_escaped ? opcode == 0x38 || opcode == 0x3a
				  : operands[opcode] == 'p' || (opcode & 0xf0) == 0x40 ||
					    opcode == 0x62 || (opcode & ~1) == 0xc4;
	struct insn insn;

	if (goes_on || !x86_decode_64(bytes_of(code + !is_escaped, LONGEST), false, &insn) ||
	    insn_is_call(&insn) || insn.flow == FLOW_JUMP_INDIRECT)
		return NEEDS_DECODING;
	return (uint8_t)(insn.length - is_escaped) |
	       (insn.flow == FLOW_BRANCH || insn.flow == FLOW_JUMP ? IS_RELATIVE : 0);
}

size_t x86_skip_64(struct bytes function, size_t at)
{
	static _Atomic(uint8_t) shapes[2][256][256]; /* filled as they are met */

	for (size_t next; at + LONGEST <= function.size; at = next) {
		uint64_t whole = load_u64(function.data + at, false);
		bool has_rex = (whole & 0xf0) == 0x40, is_escaped = false;
		uint64_t word = whole >> 8 * has_rex;

		if (UNLIKELY((word & 0xff) == 0x0f)) {
			is_escaped = true;
			word >>= 8;
		}
		uint8_t opcode = (uint8_t)word, second = (uint8_t)(word >> 8);
		uint8_t shape = shapes[is_escaped][opcode][second];

		if (UNLIKELY(!shape))
			shapes[is_escaped][opcode][second] = shape =
				find_shape(is_escaped, opcode, second);
		/* Two bytes do not tell of a wide immediate, or of a SIB byte without a base. */
		if (shape == NEEDS_DECODING || (whole & 0xf8f8) == 0xb848 ||
		    (word & 0x7c700) == 0x50400)
			break;
		next = at + has_rex + is_escaped + (shape & SIZE_MASK);
		if (shape & IS_RELATIVE &&
		    next + (size_t)(shape == (IS_RELATIVE | 2) ? (int8_t)second
							       : (int32_t)(word >> 8)) >=
			    function.size)
			break;
	}
	return at;
}
