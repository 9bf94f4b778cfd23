/* The layout of a frame in generated code, from that code as a running process holds it. */
#include "unwind/rule.h"

enum { SMALLEST_PAGE = 4096, BYTES_AHEAD = 3 * SMALLEST_PAGE, PROLOGUE_STEPS = 12 };

static const struct rule no_rule = {.kind = RULE_NO_INFO};

static struct rule rule_of(const struct cfi_row *row, const struct arch *arch)
{
	const struct cfi_rule *ra = &row->regs[arch->ra], *fp = &row->regs[arch->fp];
	struct rule rule = rule_of_row(row, arch);

	if ((row->cfa.base != arch->sp && row->cfa.base != arch->fp) ||
	    !(cfi_is_near(ra) || (ra->how == CFI_SAME && arch->has_link)) ||
	    !(cfi_is_near(fp) || fp->how == CFI_SAME))
		return no_rule;
	rule.flags |= RULE_ANALYSED;
	return rule;
}

/* Where a call pushes its return address, that lies above the record that a prologue will link. */
static struct rule rule_before_link(const struct machine_code *code, uint64_t address)
{
	const struct arch *arch = code->arch;
	struct cfi_row row = {.cfa = {.base = arch->sp, .offset = arch->record_cfa},
			      .ra = arch->ra};
	struct insn insn;

	row.regs[arch->ra] = (struct cfi_rule){.how = CFI_AT_OFFSET, .offset = -arch->word_size};
	for (int i = 0; i < PROLOGUE_STEPS && code_decode(code, address, &insn) &&
			(insn.flow == FLOW_NEXT || insn.flow == FLOW_BRANCH);
	     i++, address += insn.length) {
		for (const struct insn_op *op = insn.ops; op < insn.ops + insn.op_count; op++) {
			if (op->kind == OP_STORE || (op->reg != arch->sp && op->reg != arch->fp))
				continue;
			if (op->kind != OP_SET || op->base != arch->sp)
				return no_rule;
			row.cfa.offset += op->value;
			if (op->reg == arch->fp)
				return rule_of(&row, arch);
		}
	}
	return no_rule;
}

static struct rule analyse(const struct code_space *space, const struct arch *arch, bool big_endian,
			   struct chain_frame frame)
{
	uint8_t window[SMALLEST_PAGE + BYTES_AHEAD];
	uint64_t page = frame.ip & ~(uint64_t)(SMALLEST_PAGE - 1);
	struct machine_code code = {arch, arch->code_follows_data && big_endian,
				    .address = page - SMALLEST_PAGE};
	size_t size = space->read(space->context, code.address, window, sizeof(window));
	struct cfi_row row;

	/* The way out of a loop may lie on the page before, if there is one. */
	if (!size) {
		code.address = page;
		size = space->read(space->context, page, window, BYTES_AHEAD);
	}
	code.bytes = bytes_of(window, size);
	if (prologue_from_return(&code, frame, &row))
		return rule_of(&row, arch);
	return arch->has_link || frame.flags & FRAME_RETURN ? no_rule
							    : rule_before_link(&code, frame.ip);
}

struct rule live_code_rule(struct live_code *cache, const struct code_space *space,
			   const struct arch *arch, bool big_endian, struct chain_frame frame)
{
	struct live_rule *known = &cache->recent[hash_u64(frame.ip) % COUNT_OF(cache->recent)];
	struct live_rule now = {frame.ip, .frame_flags = frame.flags};
	bool is_known = known->ip == now.ip && known->frame_flags == now.frame_flags;

	if (!space->read || !arch->decode)
		return no_rule;
	/* The last samples of a process come after its end. */
	if (!space->read(space->context, frame.ip, now.code, sizeof(now.code)))
		return is_known ? known->rule : no_rule;
	now.rule = is_known && !memcmp(known->code, now.code, sizeof(now.code))
			   ? known->rule
			   : analyse(space, arch, big_endian, frame);
	*known = now;
	return now.rule;
}
