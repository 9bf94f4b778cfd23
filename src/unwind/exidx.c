/*
 * The exception tables of 32-bit arm, .ARM.exidx and .ARM.extab, which are all that most of its
 * libraries have. They describe a function's finished frame, not its prologue or epilogue.
 */
#include "unwind/cfi.h"

enum { ENTRY_SIZE = 8, CANNOT_UNWIND = 1, MAX_OPCODES = 3 + 4 * 255, SP = 13, LR = 14, PC = 15 };

struct opcodes {
	uint8_t bytes[MAX_OPCODES];
	size_t count;
};

/* The tables hold addresses as 31-bit distances from where they stand. */
static uint64_t address_from(uint32_t word, uint64_t at)
{
	return (uint32_t)(at + (uint64_t)sign_extend(word & INT32_MAX, 31));
}

static void take_low_bytes(struct opcodes *opcodes, uint32_t word, unsigned count)
{
	while (count--)
		opcodes->bytes[opcodes->count++] = (uint8_t)(word >> 8 * count);
}

/* From the second word of an index entry, or from the entry of .ARM.extab that it points to. */
static bool read_opcodes(const struct elf_file *file, uint64_t at, struct opcodes *opcodes)
{
	struct cursor in = elf_file_cursor_at(file, at);
	uint32_t word = cursor_u32(&in), more = 0;

	if (word == CANNOT_UNWIND)
		return false;
	if (!(word >> 31)) {
		in = elf_file_cursor_at(file, address_from(word, at));
		word = cursor_u32(&in);
	}
	if (word >> 24 == 0x80) {
		take_low_bytes(opcodes, word, 3);
	} else if (word >> 24 == 0x81 || word >> 24 == 0x82) {
		take_low_bytes(opcodes, word, 2);
		more = word >> 16 & 0xff;
	} else if (!(word >> 31)) { /* a personality routine; GCC's and LLVM's go on like this */
		word = cursor_u32(&in);
		take_low_bytes(opcodes, word, 3);
		more = word >> 24;
	} else {
		return false;
	}
	while (more--)
		take_low_bytes(opcodes, cursor_u32(&in), 4);
	return !in.failed;
}

/* While the opcodes run, all offsets count from the CFA's base register. */
static bool pop(struct cfi_row *row, unsigned mask)
{
	for (unsigned slot = 0; slot < PC; slot++) {
		if (!(mask >> slot & 1))
			continue;
		row->regs[slot] =
			(struct cfi_rule){.how = CFI_AT_OFFSET, .offset = row->cfa.offset};
		row->cfa.offset += 4;
	}
	return mask && !(mask & (1 << SP | 1 << PC));
}

static bool skip(struct cfi_row *row, int64_t size)
{
	row->cfa.offset += size;
	return true;
}

static bool start_from_register(struct cfi_row *row, unsigned base)
{
	for (unsigned slot = 0; slot < PC; slot++)
		if (row->regs[slot].how != CFI_SAME)
			return false;
	row->cfa.base = (uint8_t)base;
	row->cfa.offset = 0;
	return base != SP && base != PC;
}

/* Floating-point registers are only skipped. */
static bool run_opcode(struct cursor *in, uint8_t opcode, struct cfi_row *row)
{
	int low = opcode & 7;

	switch (opcode) {
	case 0x00 ... 0x3f:
		return skip(row, 4 + 4 * opcode);
	case 0x40 ... 0x7f:
		return skip(row, -4 - 4 * (opcode & 0x3f));
	case 0x80 ... 0x8f:
		return pop(row, (opcode & 0xfU) << 12 | (unsigned)cursor_u8(in) << 4);
	case 0x90 ... 0x9f:
		return start_from_register(row, opcode & 0xf);
	case 0xa0 ... 0xaf:
		return pop(row, ((2U << low) - 1) << 4 | (opcode & 8 ? 1U << LR : 0));
	case 0xb1:
		return pop(row, cursor_u8(in) & 0xf);
	case 0xb2:
		return skip(row, 0x204 + 4 * (int64_t)(uint32_t)cursor_uleb128(in));
	case 0xb3:
		return skip(row, 12 + 8 * (cursor_u8(in) & 0xf));
	case 0xb8 ... 0xbf:
		return skip(row, 12 + 8 * low);
	case 0xc8:
	case 0xc9:
		return skip(row, 8 + 8 * (cursor_u8(in) & 0xf));
	case 0xd0 ... 0xd7:
		return skip(row, 8 + 8 * low);
	default:
		return false;
	}
}

static bool run_opcodes(const struct opcodes *opcodes, struct cfi_row *row)
{
	const uint8_t finish = 0xb0;
	struct cursor in = cursor_over(bytes_of(opcodes->bytes, opcodes->count), false);
	uint8_t opcode;

	*row = (struct cfi_row){.cfa = {.how = CFI_IN_REGISTER, .base = SP}, .ra = LR};
	while (cursor_left(&in) && (opcode = cursor_u8(&in)) != finish)
		if (!run_opcode(&in, opcode, row))
			return false;
	for (unsigned slot = 0; slot < PC; slot++)
		if (row->regs[slot].how == CFI_AT_OFFSET)
			row->regs[slot].offset -= row->cfa.offset;
	return !in.failed;
}

bool exidx_row_at(const struct elf_file *file, uint64_t address, struct cfi_row *row)
{
	const struct elf_segment *segment = elf_file_segment(file, PT_ARM_EXIDX);

	if (file->machine != EM_ARM || !segment)
		return false;
	struct bytes index = elf_file_bytes_at(file, segment->address);
	size_t low =
		COUNT_LEADING(i, MIN(index.size, segment->file_size) / ENTRY_SIZE,
			      (address_from(load_u32(index.data + i * ENTRY_SIZE, file->big_endian),
					    segment->address + i * ENTRY_SIZE) &
			       ~UINT64_C(1)) <= address);
	struct opcodes opcodes = {0};

	return low && read_opcodes(file, segment->address + low * ENTRY_SIZE - 4, &opcodes) &&
	       run_opcodes(&opcodes, row);
}
