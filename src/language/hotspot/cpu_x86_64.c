#include "language/hotspot/cpu.h"

enum { RAX = 0, RBX = 3, R13 = 13, LEAVE = 0xc9, PUSH_R13_SIZE = 2 };

static bool find_entry(const struct machine_code *codelet, stretch_list *stretches)
{
	static const uint8_t link[] = {0x55, 0x48, 0x8b, 0xec}; /* push %rbp; mov %rsp, %rbp */
	const uint8_t *found = memmem(codelet->bytes.data, codelet->bytes.size, link, sizeof(link));
	int pushes_left = 8; /* up to the bcp */
	struct insn insn;

	if (!found)
		return false;
	uint64_t linked = codelet->address + (uint64_t)(found - codelet->bytes.data) + sizeof(link);
	uint64_t at = linked;

	/* Some collectors' barriers push as well, and pop again. */
	for (; pushes_left && code_decode(codelet, at, &insn); at += insn.length)
		for (const struct insn_op *op = insn.ops; op < insn.ops + insn.op_count; op++)
			if (op->kind == OP_SET && op->reg == codelet->arch->sp &&
			    op->base == op->reg)
				pushes_left += (int)(op->value / 8);
	stretch_add(stretches, codelet->address, linked, STRETCH_ENTRY);
	stretch_add(stretches, linked, linked + PUSH_R13_SIZE, STRETCH_LINKED);
	stretch_add(stretches, linked + PUSH_R13_SIZE, at, STRETCH_FILLING);
	return true;
}

/* What follows a `leave`: perhaps a store, then "pop %A; mov %B, %rsp", and at last a jump. */
static void take_exit(const struct machine_code *codelet, uint64_t left, stretch_list *stretches)
{
	const uint8_t sp = codelet->arch->sp;
	uint64_t at = left;
	struct insn pop, move, insn;

	if (code_decode(codelet, at, &insn) && !insn.op_count && insn.flow == FLOW_NEXT)
		at += insn.length;
	if (!code_decode(codelet, at, &pop) || pop.op_count != 2 || pop.ops[0].kind != OP_LOAD ||
	    !code_decode(codelet, at + pop.length, &move) || move.op_count != 1 ||
	    move.ops[0].kind != OP_SET || move.ops[0].reg != sp)
		return;
	uint64_t popped = at + pop.length, moved = popped + move.length;
	uint8_t holder = pop.ops[0].reg, sender_sp = move.ops[0].base;

	at = stretch_end(codelet, moved);
	vec_push(stretches, (struct stretch){left, popped, STRETCH_EXIT, NO_SLOT, sender_sp});
	vec_push(stretches, (struct stretch){popped, moved, STRETCH_EXIT, holder, sender_sp});
	vec_push(stretches, (struct stretch){moved, at, STRETCH_EXIT, holder, sp});
}

static void find_exits(const struct machine_code *codelet, stretch_list *stretches)
{
	for (size_t i = 0; i < codelet->bytes.size; i++)
		if (codelet->bytes.data[i] == LEAVE)
			take_exit(codelet, codelet->address + i + 1, stretches);
}

const struct hotspot_cpu hotspot_x86_64 = {
	.arch = &arch_x86_64,
	.method = RBX,
	.bcp = R13,
	.sender_sp = R13,
	.sender_sp_in_17 = R13,
	.held_return = RAX,
	.bcp_at = -64,
	.find_entry = find_entry,
	.find_exits = find_exits,
};
