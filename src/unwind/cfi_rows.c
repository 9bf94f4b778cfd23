/* Runs the program of one entry. */
#include <dwarf.h>

#include "unwind/cfi.h"

enum { MAX_REMEMBERED = 8, DW_CFA_negate_ra_state_with_pc = 0x2c };

struct program {
	const struct cfi_entry *entry;
	struct cursor in;
	uint64_t address;
	struct cfi_row *row, initial;
	struct cfi_row remembered[MAX_REMEMBERED];
	size_t remembered_count;
};

static uint8_t slot_of(const struct cfi_entry *entry, uint64_t column)
{
	if (column < SLOT_LINK)
		return (uint8_t)column;
	if (column == entry->section->arch->link_column)
		return SLOT_LINK;
	return column == entry->ra_column ? SLOT_PC : NO_SLOT;
}

static int64_t read_factored(struct program *program, bool is_signed)
{
	uint64_t value =
		is_signed ? (uint64_t)cursor_sleb128(&program->in) : cursor_uleb128(&program->in);

	return (int64_t)(value * (uint64_t)program->entry->data_factor);
}

static uint8_t read_slot(struct program *program)
{
	return slot_of(program->entry, cursor_uleb128(&program->in));
}

static void read_expression(struct program *program, enum cfi_how how, struct cfi_rule *rule)
{
	struct bytes code = cursor_bytes(&program->in, cursor_uleb128(&program->in));

	rule->how = (uint16_t)how;
	rule->expression = code.data;
	rule->expression_size = (uint32_t)code.size;
}

/* False if `opcode` is not about the CFA. */
static bool run_cfa_opcode(struct program *program, unsigned opcode)
{
	struct cfi_rule *cfa = &program->row->cfa;

	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
	    opcode == DW_CFA_def_cfa_register)
		*cfa = (struct cfi_rule){
			.how = CFI_IN_REGISTER, .base = read_slot(program), .offset = cfa->offset};

	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
		cfa->offset = (int64_t)cursor_uleb128(&program->in);
	else if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
		cfa->offset = read_factored(program, true);
	else if (opcode == DW_CFA_def_cfa_expression)
		read_expression(program, CFI_IS_EXPRESSION, cfa);
	else
		return opcode == DW_CFA_def_cfa_register;
	return true;
}

static void run_register_opcode(struct program *program, unsigned opcode, uint8_t slot)
{
	struct cfi_rule rule = {.how = CFI_AT_OFFSET};

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		rule.offset = read_factored(program, opcode == DW_CFA_offset_extended_sf);
		break;
	case DW_CFA_GNU_negative_offset_extended:
		rule.offset = (int64_t)(0 - (uint64_t)read_factored(program, false));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		rule.how = CFI_IS_OFFSET;
		rule.offset = read_factored(program, opcode == DW_CFA_val_offset_sf);
		break;
	case DW_CFA_restore_extended:
		if (slot != NO_SLOT)
			rule = program->initial.regs[slot];
		break;
	case DW_CFA_undefined:
		rule.how = CFI_UNDEFINED;
		break;
	case DW_CFA_same_value:
		rule.how = CFI_SAME;
		break;
	case DW_CFA_register:
		rule.how = CFI_IN_REGISTER;
		rule.base = read_slot(program);
		break;
	case DW_CFA_expression:
		read_expression(program, CFI_AT_EXPRESSION, &rule);
		break;
	case DW_CFA_val_expression:
		read_expression(program, CFI_IS_EXPRESSION, &rule);
		break;
	default:
		cursor_fail(&program->in);
	}
	if (slot != NO_SLOT)
		program->row->regs[slot] = rule;
}

static void run_opcode(struct program *program)
{
	const struct cfi_entry *entry = program->entry;
	struct cursor *in = &program->in;
	unsigned opcode = cursor_u8(in), operand = opcode & 0x3f;

	switch (opcode >= DW_CFA_advance_loc ? opcode & 0xc0 : opcode) {
	case DW_CFA_advance_loc:
		program->address += operand * entry->code_factor;
		break;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		program->address +=
			cursor_uint(in, 1U << (opcode - DW_CFA_advance_loc1)) * entry->code_factor;
		break;
	case DW_CFA_set_loc:
		program->address = cfi_read_pointer(entry->section, in, entry->pointer_encoding);
		break;
	case DW_CFA_offset:
		run_register_opcode(program, DW_CFA_offset_extended, slot_of(entry, operand));
		break;
	case DW_CFA_restore:
		run_register_opcode(program, DW_CFA_restore_extended, slot_of(entry, operand));
		break;
	case DW_CFA_remember_state:
		if (program->remembered_count == MAX_REMEMBERED)
			cursor_fail(in);
		else
			program->remembered[program->remembered_count++] = *program->row;
		break;
	case DW_CFA_restore_state:
		if (program->remembered_count)
			*program->row = program->remembered[--program->remembered_count];
		else
			cursor_fail(in);
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb128(in);
		break;
	/* Signatures are stripped from every return address, so signing needs no state. */
	case DW_CFA_AARCH64_negate_ra_state:
	case DW_CFA_negate_ra_state_with_pc:
	case DW_CFA_nop:
		break;
	default:
		if (!run_cfa_opcode(program, opcode))
			run_register_opcode(program, opcode, read_slot(program));
	}
}

/* Leaves the row that holds `address`, and goes to its end unless that is the function's. */
static bool run_past(struct program *program, uint64_t address)
{
	while (cursor_left(&program->in) && program->address <= address)
		run_opcode(program);
	return !program->in.failed;
}

/* Runs the common entry's part. */
static void begin(struct program *program, const struct cfi_entry *entry, struct cfi_row *row)
{
	program->entry = entry;
	program->remembered_count = 0;
	program->address = entry->start;
	program->row = row;
	*row = program->initial = (struct cfi_row){
		.cfa.how = CFI_UNDEFINED,
		.ra = slot_of(entry, entry->ra_column),
		.is_signal = entry->is_signal,
	};
	program->in = cursor_over(entry->common_program, entry->section->big_endian);
	run_past(program, UINT64_MAX);
	program->initial = *row;
	if (!program->in.failed)
		program->in = cursor_over(entry->program, entry->section->big_endian);
}

bool cfi_each_row(const struct cfi_entry *entry, cfi_row_fn *visit, void *context)
{
	struct program program;
	struct cfi_row row;

	for (begin(&program, entry, &row); program.address < entry->end;) {
		uint64_t start = program.address;

		if (!run_past(&program, start))
			return false;
		if (program.address <= start)
			program.address = entry->end;
		visit(context, &row, program.address);
	}
	return true;
}

bool cfi_row_at(const struct cfi_entry *entry, uint64_t address, struct cfi_row *row)
{
	struct program program;

	begin(&program, entry, row);
	return run_past(&program, address) && row->cfa.how != CFI_UNDEFINED;
}
