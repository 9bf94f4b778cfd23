/* The part of DWARF's stack machine that call-frame information may use. */
#include <dwarf.h>

#include "unwind/cfi.h"

enum {
	MAX_DEPTH = 16,
	MAX_STEPS = 256, /* an expression can loop */
};

/* Any fault fails `in`, which ends the run. */
struct evaluation {
	const struct cfi_machine *machine;
	struct bytes code;
	struct cursor in;
	uint64_t stack[MAX_DEPTH];
	size_t depth;
};

static void push(struct evaluation *run, uint64_t value)
{
	/* Words are kept sign-extended, so that comparisons and shifts are the same at any size. */
	if (run->depth < MAX_DEPTH)
		run->stack[run->depth++] = sign_extend(value, run->machine->arch->word_size * 8U);
	else
		cursor_fail(&run->in);
}

static uint64_t peek(struct evaluation *run, size_t index)
{
	if (index < run->depth)
		return run->stack[run->depth - 1 - index];
	cursor_fail(&run->in);
	return 0;
}

static uint64_t pop(struct evaluation *run)
{
	uint64_t value = peek(run, 0);

	run->depth -= run->depth > 0;
	return value;
}

static uint64_t as_word(const struct evaluation *run, uint64_t value)
{
	return run->machine->arch->word_size == 4 ? (uint32_t)value : value;
}

static uint64_t compute(struct evaluation *run, unsigned opcode)
{
	uint64_t right = pop(run), left = pop(run);

	switch (opcode) {
	case DW_OP_and:
		return left & right;
	case DW_OP_or:
		return left | right;
	case DW_OP_xor:
		return left ^ right;
	case DW_OP_plus:
		return left + right;
	case DW_OP_minus:
		return left - right;
	case DW_OP_mul:
		return left * right;
	case DW_OP_shl:
		return right < 64 ? left << right : 0;
	case DW_OP_shr:
		return right < 64 ? as_word(run, left) >> right : 0;
	case DW_OP_shra:
		return (uint64_t)((int64_t)left >> MIN(right, 63));
	case DW_OP_eq:
		return left == right;
	case DW_OP_ne:
		return left != right;
	case DW_OP_lt:
		return (int64_t)left < (int64_t)right;
	case DW_OP_le:
		return (int64_t)left <= (int64_t)right;
	case DW_OP_gt:
		return (int64_t)left > (int64_t)right;
	case DW_OP_ge:
		return (int64_t)left >= (int64_t)right;
	default:
		cursor_fail(&run->in);
		return 0;
	}
}

static void push_register(struct evaluation *run, uint64_t column)
{
	uint64_t offset = (uint64_t)cursor_sleb128(&run->in), value = 0;

	if (!run->machine->get_register(run->machine->context, column, &value))
		cursor_fail(&run->in);
	push(run, value + offset);
}

static void dereference(struct evaluation *run)
{
	uint64_t value = 0;

	if (!run->machine->read_word(run->machine->context, as_word(run, pop(run)), &value))
		cursor_fail(&run->in);
	push(run, value);
}

static void branch(struct evaluation *run, bool is_taken)
{
	int16_t distance = (int16_t)cursor_u16(&run->in);
	uint64_t target = run->code.size - cursor_left(&run->in) + distance;

	if (is_taken && !run->in.failed) {
		run->in = cursor_from(run->code, target, run->in.big_endian);
	}
}

static void swap(struct evaluation *run)
{
	uint64_t top = pop(run), below = pop(run);

	push(run, top);
	push(run, below);
}

static void run_opcode(struct evaluation *run)
{
	struct cursor *in = &run->in;
	unsigned opcode = cursor_u8(in);

	if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) {
		push(run, opcode - DW_OP_lit0);
	} else if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) {
		push_register(run, opcode - DW_OP_breg0);
	} else if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s) {
		unsigned size = 1U << (opcode - DW_OP_const1u) / 2;
		uint64_t value = cursor_uint(in, size);

		push(run, opcode & 1 ? (uint64_t)sign_extend(value, size * 8) : value);
	} else if (opcode == DW_OP_constu || opcode == DW_OP_consts) {
		push(run,
		     opcode == DW_OP_constu ? cursor_uleb128(in) : (uint64_t)cursor_sleb128(in));
	} else if (opcode == DW_OP_bregx) {
		push_register(run, cursor_uleb128(in));
	} else if (opcode == DW_OP_plus_uconst) {
		uint64_t addend = cursor_uleb128(in);

		push(run, pop(run) + addend);
	} else if (opcode == DW_OP_deref) {
		dereference(run);
	} else if (opcode == DW_OP_dup || opcode == DW_OP_over || opcode == DW_OP_pick) {
		push(run, peek(run, opcode == DW_OP_pick ? cursor_u8(in) : opcode == DW_OP_over));
	} else if (opcode == DW_OP_drop) {
		pop(run);
	} else if (opcode == DW_OP_swap) {
		swap(run);
	} else if (opcode == DW_OP_neg || opcode == DW_OP_not) {
		push(run, ~pop(run) + (opcode == DW_OP_neg));
	} else if (opcode == DW_OP_skip || opcode == DW_OP_bra) {
		branch(run, opcode == DW_OP_skip || pop(run));
	} else if (opcode != DW_OP_nop) {
		push(run, compute(run, opcode));
	}
}

bool cfi_evaluate(const struct cfi_machine *machine, const struct cfi_rule *rule,
		  const uint64_t *cfa, uint64_t *result)
{
	struct evaluation run = {machine,
				 .code = bytes_of(rule->expression, rule->expression_size)};

	run.in = cursor_over(run.code, machine->big_endian);
	if (cfa)
		push(&run, *cfa);
	for (int steps = 0; cursor_left(&run.in); steps++) {
		if (steps == MAX_STEPS)
			return false;
		run_opcode(&run);
	}
	*result = as_word(&run, pop(&run));
	return !run.in.failed;
}
