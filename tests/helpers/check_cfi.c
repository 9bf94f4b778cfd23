/*
 * check_cfi libdw FILE: compares our rows with libdw's at every address of FILE's code.
 * check_cfi analysis FILE: compares what code analysis finds with the CFI, at each return address.
 * Prints counts as JSON, and the first differences on standard error.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>
#include <stdio.h>

#include "unwind/binary.h"

struct check {
	struct binary *binary;
	Dwarf_CFI *oracle;
	uint64_t address, agree, differ, unknown;
};

static void count(struct check *check, bool agrees, const char *what)
{
	check->agree += agrees;
	if (!agrees && check->differ++ < 20)
		fprintf(stderr, "%" PRIx64 ": %s\n", check->address, what);
}

/* Every register and word of a made-up machine differs, so that equal results mean equal rules. */
static bool made_up_register(void *context, uint64_t column, uint64_t *value)
{
	*value = (column + 1) << 24;
	return true;
}

static bool made_up_word(void *context, uint64_t address, uint64_t *value)
{
	*value = (uint32_t)(address * 3 + 1) >> 2;
	return true;
}

/* libdw's expression for a rule, in the few forms that need no real interpreter. */
static bool evaluate_theirs(const Dwarf_Op *ops, size_t count, uint64_t cfa, uint64_t *value,
			    bool *is_value)
{
	*value = cfa;
	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
			made_up_register(NULL, op->atom - DW_OP_breg0, value);
			*value += op->number;
		} else if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx) {
			made_up_register(NULL, op->number, value);
			*value += op->number2;
			*is_value |= op->atom == DW_OP_regx;
		} else if (op->atom == DW_OP_plus_uconst) {
			*value += op->number;
		} else if (op->atom == DW_OP_deref) {
			made_up_word(NULL, *value, value);
		} else if (op->atom == DW_OP_stack_value) {
			*is_value = true;
		} else if (op->atom != DW_OP_call_frame_cfa) {
			return false;
		}
	}
	return true;
}

static uint64_t column_of(const struct arch *arch, unsigned slot)
{
	return slot == SLOT_LINK ? arch->link_column : slot;
}

static bool rule_agrees(const struct arch *arch, const struct cfi_rule *rule, const Dwarf_Op *ops,
			size_t count, bool is_cfa)
{
	struct cfi_machine machine = {arch, false, made_up_register, made_up_word, NULL};
	uint64_t cfa = 1 << 20, ours = cfa + rule->offset, theirs;
	bool is_expression = rule->how == CFI_AT_EXPRESSION || rule->how == CFI_IS_EXPRESSION;
	bool is_value = is_cfa;

	/* libdw chooses between these two by its idea of the ABI. */
	if (rule->how == CFI_SAME || rule->how == CFI_UNDEFINED || !count)
		return !count && (rule->how == CFI_SAME || rule->how == CFI_UNDEFINED);
	if (!evaluate_theirs(ops, count, cfa, &theirs, &is_value))
		return is_expression;
	if (rule->how == CFI_IN_REGISTER)
		ours = ((column_of(arch, rule->base) + 1) << 24) + rule->offset;
	if (is_expression && !cfi_evaluate(&machine, rule, is_cfa ? NULL : &cfa, &ours))
		return false;
	return ours == theirs &&
	       is_value == (rule->how != CFI_AT_OFFSET && rule->how != CFI_AT_EXPRESSION);
}

static bool row_agrees(const struct arch *arch, const struct cfi_row *row, Dwarf_Frame *frame)
{
	Dwarf_Op storage[3], *ops;
	size_t count;
	bool is_signal;

	dwarf_frame_info(frame, NULL, NULL, &is_signal);
	if (dwarf_frame_cfa(frame, &ops, &count) || !rule_agrees(arch, &row->cfa, ops, count, true))
		return false;
	for (unsigned slot = 0; slot < SLOT_LINK + !!arch->link_column; slot++) {
		/* For sp, and for arm's pc, libdw assumes rules that the file does not state. */
		if (row->regs[slot].how == CFI_SAME &&
		    (slot == arch->sp || (arch == &arch_arm && slot == 15)))
			continue;
		if (dwarf_frame_register(frame, (int)column_of(arch, slot), storage, &ops,
					 &count) ||
		    !rule_agrees(arch, &row->regs[slot], ops, count, false))
			return false;
	}
	return is_signal == row->is_signal;
}

/* Both sides are constant over a row, so rows that agree in rules and end agree everywhere. */
static void compare_with_libdw(void *context, const struct cfi_row *row, uint64_t end)
{
	struct check *check = context;

	while (check->address < end) {
		SCOPED_FREE Dwarf_Frame *frame = NULL;
		Dwarf_Addr their_end = end;
		bool agrees = !dwarf_cfi_addrframe(check->oracle, check->address, &frame) &&
			      row_agrees(check->binary->arch, row, frame);

		if (frame)
			dwarf_frame_info(frame, NULL, &their_end, NULL);
		their_end = MIN(end, MAX(their_end, check->address + 1));
		count(check, agrees, "the rows differ");
		check->agree += agrees ? their_end - check->address - 1 : 0;
		check->address = their_end;
	}
}

static void check_gap(struct check *check)
{
	SCOPED_FREE Dwarf_Frame *frame = NULL;

	if (dwarf_cfi_addrframe(check->oracle, check->address, &frame))
		check->unknown++;
	else
		count(check, false, "only libdw has a row");
}

static bool same_place(const struct cfi_rule *a, const struct cfi_rule *b)
{
	return a->how == b->how && a->offset == b->offset;
}

static void count_analysis(struct check *check, bool found, const struct cfi_row *row,
			   const struct cfi_row *truth, const char *what)
{
	/* With a frame pointer, either register may be the base. */
	if (found && row->cfa.base == truth->cfa.base)
		count(check,
		      same_place(&row->cfa, &truth->cfa) &&
			      same_place(&row->regs[row->ra], &truth->regs[truth->ra]),
		      what);
	else
		check->unknown++;
}

static void compare_with_analysis(struct check *check, const struct cfi_entry *entry)
{
	const struct procedure *function = binary_procedure(check->binary, entry->start);
	struct machine_code code = binary_code(check->binary, entry->start);
	struct cfi_row truth, row;

	/* A cold part of a function starts with a frame. */
	if (!cfi_row_at(entry, entry->start, &row) || row.cfa.offset > code.arch->word_size)
		return;
	vec_each(call, &function->calls) {
		struct chain_frame frame = {check->address = call->return_address, FRAME_RETURN};

		if (!cfi_row_at(entry, chain_frame_pc(frame), &truth) ||
		    truth.regs[truth.ra].how != CFI_AT_OFFSET)
			continue;
		count_analysis(check,
			       prologue_from_start(&code, entry->start, entry->end, frame, &row),
			       &row, &truth, "from the start");
		count_analysis(check, prologue_from_return(&code, frame, &row), &row, &truth,
			       "from the return");
	}
}

static void check_range(struct check *check, uint64_t start, uint64_t end)
{
	struct cfi_entry entry;

	for (uint64_t address = start; address < end;) {
		check->address = address;
		if (!binary_find_cfi(check->binary, address, &entry)) {
			if (check->oracle)
				check_gap(check);
			address++;
			continue;
		}
		if (!check->oracle)
			compare_with_analysis(check, &entry);
		else if (!cfi_each_row(&entry, compare_with_libdw, check))
			count(check, false, "we cannot run the program");
		address = entry.end;
	}
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	struct image_store *store = image_store_new(&(struct image_search){0});
	struct image *image = image_store_get(store, &(struct image_key){.path = argv[2]});
	struct elf_file *file = image_file(image);

	if (!file)
		return 1;
	struct check check = {.binary = binary_of(image)};
	Dwarf *dwarf = NULL;

	if (streq(argv[1], "libdw") && elf_file_section(file, ".debug_frame"))
		check.oracle = dwarf_getcfi(dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL));
	else if (streq(argv[1], "libdw"))
		check.oracle = dwarf_getcfi_elf(file->elf);
	vec_each(section, &file->sections)
		if (section->flags & SHF_EXECINSTR)
			check_range(&check, section->address, section->address + section->size);
	printf("{\"agree\": %" PRIu64 ", \"differ\": %" PRIu64 ", \"unknown\": %" PRIu64 "}\n",
	       check.agree, check.differ, check.unknown);

	if (dwarf)
		dwarf_end(dwarf);
	else if (check.oracle)
		dwarf_cfi_end(check.oracle);
	image_store_free(store);
	return 0;
}
