#include "unwind/flat.h"

#include <elf.h>

#include "unwind/rule.h"

enum { LONGEST_PADDING = 64, LONGEST_EPILOGUE = 256 };

static const struct flat_rule by_address = {.kind = FLAT_BY_ADDRESS}, none = {.kind = FLAT_NONE};

/* An expression that comes to `base + offset`, or to the word there plus `addend`. */
struct formula {
	uint8_t base;
	bool is_indirect, needs_pc;
	int64_t offset, addend;
};

/* Runs an expression on made-up values, and notes which it asks for. */
struct probe {
	const struct arch *arch;
	uint64_t pc, base_value, word;
	struct formula formula;
};

static bool probe_register(void *context, uint64_t slot, uint64_t *value)
{
	struct probe *probe = context;
	const struct arch *arch = probe->arch;

	if (!arch->has_link && slot == arch->ra) {
		*value = probe->pc;
		return probe->formula.needs_pc = true;
	}
	if (probe->formula.base != NO_SLOT || (slot != arch->sp && slot != arch->fp))
		return false;
	probe->formula.base = (uint8_t)slot;
	*value = probe->base_value;
	return true;
}

static bool probe_word(void *context, uint64_t address, uint64_t *value)
{
	struct probe *probe = context;

	if (probe->formula.is_indirect)
		return false;
	probe->formula.offset = (int64_t)(address - probe->base_value);
	*value = probe->word;
	return probe->formula.is_indirect = true;
}

static bool run_probe(struct probe *probe, const struct cfi_rule *rule)
{
	struct cfi_machine machine = {probe->arch, false, probe_register, probe_word, probe};
	struct formula *formula = &probe->formula;
	uint64_t result;

	formula->base = NO_SLOT;
	if (!cfi_evaluate(&machine, rule, NULL, &result) || formula->base == NO_SLOT)
		return false;
	if (formula->is_indirect)
		formula->addend = (int64_t)(result - probe->word);
	else
		formula->offset = (int64_t)(result - probe->base_value);
	return true;
}

/* With opposite bits in the two runs, only an expression that just adds gives the same twice. */
static bool find_formula(const struct arch *arch, const struct cfi_rule *rule, uint64_t pc,
			 struct formula *formula)
{
	const uint64_t base = UINT64_C(0x5a5a00000000), word = UINT64_C(0x3c3c00000000);
	struct probe one = {arch, pc, base, word, {0}}, other = {arch, pc, ~base, ~word, {0}};
	bool ok = run_probe(&one, rule) && run_probe(&other, rule);

	*formula = one.formula;
	return ok && formula->base == other.formula.base &&
	       formula->offset == other.formula.offset && formula->addend == other.formula.addend;
}

static bool flatten_cfa(const struct cfi_rule *cfa, const struct arch *arch, uint64_t pc,
			struct flat_rule *flat, bool *needs_pc)
{
	struct formula formula = {cfa->base, .offset = cfa->offset};

	if (cfa->how != CFI_IN_REGISTER &&
	    (cfa->how != CFI_IS_EXPRESSION || !find_formula(arch, cfa, pc, &formula)))
		return false;
	*needs_pc = formula.needs_pc;
	flat->cfa_offset = (int32_t)formula.offset;
	flat->cfa_addend = (int32_t)formula.addend;
	flat->flags |= (formula.base == arch->fp ? FLAT_FROM_FP : 0) |
		       (formula.is_indirect ? FLAT_INDIRECT : 0);
	return (formula.base == arch->sp || formula.base == arch->fp) &&
	       flat->cfa_offset == formula.offset && flat->cfa_addend == formula.addend;
}

/* A function that realigns its stack finds its saved frame pointer from its own. */
static bool flatten_fp(const struct cfi_rule *fp, const struct arch *arch, struct flat_rule *flat)
{
	struct formula formula = {.offset = fp->offset};

	if (fp->how == CFI_SAME)
		return true;
	if (fp->how == CFI_AT_EXPRESSION && find_formula(arch, fp, 0, &formula) &&
	    formula.base == arch->fp && !formula.is_indirect && !formula.needs_pc)
		flat->flags |= FLAT_FP_AT_FP;
	else if (fp->how != CFI_AT_OFFSET)
		return false;
	flat->flags |= FLAT_FP_SAVED;
	flat->fp_offset = (int16_t)formula.offset;
	return flat->fp_offset == formula.offset;
}

static struct flat_rule flatten(const struct cfi_row *row, const struct arch *arch, uint64_t pc,
				bool *needs_pc)
{
	const struct cfi_rule *ra = &row->regs[row->ra];
	struct flat_rule flat = {.kind = FLAT_STEP};

	if (ra->how == CFI_UNDEFINED)
		return (struct flat_rule){.kind = FLAT_ROOT};
	if (row->is_signal || row->ra != arch->ra || row->regs[arch->sp].how != CFI_SAME ||
	    !(cfi_is_near(ra) || (ra->how == CFI_SAME && arch->has_link)) ||
	    !flatten_cfa(&row->cfa, arch, pc, &flat, needs_pc) ||
	    !flatten_fp(&row->regs[arch->fp], arch, &flat))
		return none;
	if (ra->how != CFI_SAME) {
		flat.flags |= FLAT_RA_SAVED;
		flat.ra_offset = (int16_t)ra->offset;
	}
	if (arch->record_floats && row_has_record(row, arch))
		flat.flags |= FLAT_HAS_RECORD;
	return flat;
}

static struct flat_rule flatten_rule(struct rule rule, const struct arch *arch, uint64_t pc)
{
	struct cfi_row row = {0};
	bool needs_pc;

	switch (rule.kind) {
	case RULE_SIGNAL:
		return (struct flat_rule){.kind = FLAT_SIGNAL, .cfa_offset = rule.cfa_offset};
	case RULE_ROOT:
		return (struct flat_rule){.kind = FLAT_ROOT};
	case RULE_NO_INFO:
		return (struct flat_rule){.kind = FLAT_RECORD};
	case RULE_SIMPLE:
	case RULE_ROW:
		row.cfa = rule.row->cfa;
		row.ra = rule.row->cfa.slot;
		row.is_signal = rule.flags & RULE_IS_TRAMPOLINE;
		for (size_t i = 0; i < rule.row->count; i++)
			row.regs[rule.row->regs[i].slot] = rule.row->regs[i];
		return flatten(&row, arch, pc, &needs_pc);
	default:
		return none;
	}
}

struct flat_rule flat_rule_compile(struct binary *binary, uint64_t offset, bool is_return)
{
	struct chain_frame frame = {.flags = is_return ? FRAME_RETURN : 0};

	if (!elf_file_address_of(binary->file, offset, &frame.ip))
		return none;
	frame.ip += is_return;
	struct rule rule = rule_compile(binary, frame);
	struct flat_rule flat = flatten_rule(rule, binary->arch, frame.ip);

	if (rule.flags & RULE_NO_CALL) {
		const struct procedure *function = binary_procedure(binary, frame.ip);

		if (function && function->start == frame.ip)
			flat = (struct flat_rule){.kind = FLAT_MADE_UP};
		flat.flags |= FLAT_NO_CALL;
	}
	if (flat.kind == FLAT_RECORD && binary_is_startup(binary, frame))
		flat.flags |= FLAT_AT_STARTUP;
	if (rule.flags & RULE_ANALYSED)
		flat.flags |= FLAT_ANALYSED;
	return flat;
}

/* Goes through one segment, in link-time addresses. */
struct compiler {
	struct binary *binary;
	struct machine_code code;
	flat_ranges *ranges;
	size_t first_range;
	uint64_t bias; /* an address less its offset */
	uint64_t at;   /* all before it has its rule */
	uint64_t limit;

	const struct cfi_entry *entry;
	uint64_t row_start;
};

static void put_until(struct compiler *self, uint64_t end, struct flat_rule rule)
{
	flat_ranges *ranges = self->ranges;

	end = MIN(end, self->limit);
	if (end <= self->at)
		return;
	if (ranges->count == self->first_range ||
	    memcmp(&vec_last(ranges)->rule, &rule, sizeof(rule)) != 0)
		vec_push(ranges, (struct flat_range){self->at - self->bias, rule});
	self->at = end;
}

/* The CFI of x86's PLT computes the frame from the place in a stub. */
static void put_each_instruction(struct compiler *self, const struct cfi_row *row, uint64_t end)
{
	struct insn insn;
	bool needs_pc;

	for (uint64_t at = self->row_start; at < MIN(end, self->limit); at += insn.length) {
		if (!code_decode(&self->code, at, &insn))
			break;
		if (at + insn.length > self->at)
			put_until(self, MIN(at + insn.length, end),
				  flatten(row, self->binary->arch, at, &needs_pc));
	}
}

static void put_if_undone(struct compiler *self, uint64_t at, uint64_t next, struct flat_rule rule)
{
	struct cfi_row row;
	bool needs_pc;

	if (!prologue_is_undone(&self->code, at, &row))
		return;
	struct flat_rule undone = flatten(&row, self->binary->arch, at, &needs_pc);

	if (memcmp(&undone, &rule, sizeof(rule)) != 0) {
		put_until(self, at, rule);
		put_until(self, next, by_address);
	}
}

/* Some compilers' CFI leaves epilogues out, so the code before each return has the last word. */
static void put_epilogues(struct compiler *self, uint64_t end, struct flat_rule rule)
{
	uint64_t straight = self->row_start, unit = self->code.arch->code_unit;
	struct cfi_row undone;
	struct insn insn;

	for (uint64_t at = straight; at < MIN(end, self->limit + LONGEST_EPILOGUE);) {
		bool is_known = code_decode(&self->code, at, &insn);
		uint64_t next = at + (is_known ? insn.length : unit);

		if (is_known && (insn.flow == FLOW_RETURN || next >= end) &&
		    prologue_is_undone(&self->code, at, &undone))
			for (; straight <= at; straight += unit)
				put_if_undone(self, straight, MIN(straight + unit, end), rule);
		if (!is_known || insn.flow != FLOW_NEXT)
			straight = next;
		at = next;
	}
}

/* Whether an address just after a function can be one that a call in it has left. */
static bool may_return_to_end(const struct compiler *self)
{
	struct chain_frame end = {self->entry->end, FRAME_RETURN};
	struct insn call;
	struct rule rule;

	return code_call_before(&self->code, end.ip, &call) &&
	       !rule_find_trampoline(&self->code, end, &rule);
}

static void put_row(void *context, const struct cfi_row *row, uint64_t end)
{
	struct compiler *self = context;
	const struct arch *arch = self->binary->arch;
	uint64_t function_end = self->entry->end;
	bool needs_pc = false;
	struct cfi_row mended;

	end = MIN(end, function_end);
	if (end > self->at && self->at < self->limit) {
		row = rule_mend_row(self->binary, self->entry, row, &mended);
		struct flat_rule rule = flatten(row, arch, self->row_start, &needs_pc);
		bool is_last = end == function_end && !may_return_to_end(self);

		if (needs_pc)
			put_each_instruction(self, row, end - is_last);
		else if (arch->has_link)
			put_epilogues(self, end, rule);
		if (needs_pc || row->cfa.how == CFI_UNDEFINED)
			rule = by_address;
		put_until(self, end - is_last, rule);
		if (is_last && rule.kind != FLAT_BY_ADDRESS)
			rule.flags |= FLAT_LEAF_ONLY;
		put_until(self, end, rule);
	}
	self->row_start = end;
}

static void put_function(struct compiler *self, const struct cfi_entry *entry)
{
	struct chain_frame start = {entry->start, 0};
	enum root_kind root = binary_root_kind(self->binary, start, entry);
	struct rule trampoline;

	self->entry = entry;
	self->row_start = entry->start;
	if (root == ROOT_OF_STACK)
		put_until(self, entry->end - !may_return_to_end(self),
			  (struct flat_rule){.kind = FLAT_ROOT});
	else if (root == ROOT_NONE && !entry->is_signal &&
		 !rule_find_trampoline(&self->code, start, &trampoline))
		cfi_each_row(entry, put_row, self);
	put_until(self, entry->end, by_address);
}

static void put_segment(struct compiler *self, uint64_t end)
{
	struct binary *binary = self->binary;
	struct cfi_entry entry;

	while (self->at < end) {
		self->limit = MIN(end, cfi_table_next(&binary->eh_frame, self->at));
		/* Padding is not worth the search for a debug file. */
		if (cfi_table_find(&binary->eh_frame, self->at, &entry)) {
			put_function(self, &entry);
		} else if (self->limit - self->at <= LONGEST_PADDING) {
			put_until(self, self->limit, by_address);
		} else {
			bool has_cfi = binary_find_cfi(binary, self->at, &entry);

			self->limit =
				MIN(self->limit, cfi_table_next(&binary->debug_frame, self->at));
			if (has_cfi)
				put_function(self, &entry);
			else
				put_until(self, self->limit, by_address);
		}
	}
}

/* Between two offsets that no executable segment covers. */
static void put_gap(struct compiler *self, uint64_t start, uint64_t end)
{
	self->bias = 0;
	self->at = start;
	self->limit = end;
	put_until(self, end, by_address);
}

void flat_ranges_compile(struct binary *binary, uint64_t start, uint64_t end, flat_ranges *ranges)
{
	struct compiler self = {binary, .ranges = ranges, .first_range = ranges->count};

	vec_each(segment, &binary->file->segments) {
		uint64_t from = MAX(start, segment->offset);
		uint64_t to = MIN(end, segment->offset + segment->file_size);

		if (segment->type != PT_LOAD || !(segment->flags & PF_X) || from >= to ||
		    segment->address + segment->file_size < segment->address)
			continue;
		put_gap(&self, start, from);
		self.bias = segment->address - segment->offset;
		self.code = binary_code(binary, segment->address);
		self.at = from + self.bias;
		put_segment(&self, to + self.bias);
		start = to;
	}
	put_gap(&self, start, end);
}
