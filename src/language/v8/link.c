#include "language/v8/link.h"

#include "arch/arch.h"

enum {
	INSN = 4,
	WINDOW = 256 * INSN,
	MOST_STARTS = 48,
	MOST_STEPS = 1024,
	SWITCH_INSNS = 4, /* from taking a table's address to the jump through it */
};

/* Follows every way on from one instruction, the nearest first. */
struct search {
	struct target_memory *memory;
	uint8_t window[WINDOW];
	uint64_t window_start;
	size_t window_size;

	uint64_t starts[MOST_STARTS];
	size_t start_count, steps;
	bool jumps_away;
};

/* Empty if it cannot be read. */
static struct bytes code_at(struct search *self, uint64_t address)
{
	if (address - self->window_start >= self->window_size) {
		self->window_start = address;
		self->window_size = target_read_some(self->memory, address, self->window, WINDOW);
	}
	size_t offset = address - self->window_start;

	return bytes_of(self->window + offset, self->window_size - offset);
}

static void add_start(struct search *self, uint64_t address)
{
	for (size_t i = 0; i < self->start_count; i++)
		if (self->starts[i] == address)
			return;
	if (self->start_count < MOST_STARTS)
		self->starts[self->start_count++] = address;
}

static bool is_switch(struct search *self, uint64_t jump)
{
	const uint32_t adr_mask = 0x9f000000, adr = 0x10000000;

	for (uint64_t at = jump - SWITCH_INSNS * INSN; at < jump; at += INSN) {
		struct cursor in = cursor_over(code_at(self, at), false);

		if ((cursor_u32(&in) & adr_mask) == adr)
			return true;
	}
	return false;
}

static enum v8_link judge(const struct insn *insn)
{
	const struct arch *arch = &arch_arm64;

	for (const struct insn_op *op = insn->ops; op < insn->ops + insn->op_count; op++) {
		bool is_set = op->kind == OP_SET;

		if ((op->kind == OP_STORE && op->reg == arch->ra && op->base == arch->sp) ||
		    (is_set && op->reg == arch->fp && op->base == arch->sp))
			return V8_LINK_LIVE;
		if ((op->kind == OP_LOAD && op->reg == arch->fp) ||
		    (is_set && op->reg == arch->sp && op->base == arch->fp))
			return V8_LINK_SAVED;
	}
	if (insn_is_call(insn))
		return V8_LINK_SAVED;
	return insn->flow == FLOW_RETURN && !insn->is_jump ? V8_LINK_LIVE : V8_LINK_UNKNOWN;
}

/* Up to the next jump or branch. */
static enum v8_link follow(struct search *self, uint64_t at)
{
	struct insn insn;

	for (; self->steps++ < MOST_STEPS && arch_arm64.decode(code_at(self, at), false, &insn);
	     at += INSN) {
		enum v8_link link = judge(&insn);

		if (link)
			return link;
		if (insn.flow == FLOW_BRANCH)
			add_start(self, at + INSN);
		if (insn.flow == FLOW_BRANCH || insn.flow == FLOW_JUMP)
			add_start(self, at + (uint64_t)insn.target);
		if (insn.flow == FLOW_RETURN || insn.flow == FLOW_JUMP_INDIRECT)
			self->jumps_away |= !is_switch(self, at);
		if (insn.flow != FLOW_NEXT)
			break;
	}
	return V8_LINK_UNKNOWN;
}

enum v8_link v8_link_at(struct target_memory *memory, uint64_t pc)
{
	struct search search = {memory, .starts = {pc}, .start_count = 1};
	enum v8_link link = V8_LINK_UNKNOWN;

	for (size_t i = 0; !link && i < search.start_count; i++)
		link = follow(&search, search.starts[i]);
	return !link && search.jumps_away ? V8_LINK_PASSED : link;
}
