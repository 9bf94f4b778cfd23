#include "tracefmt/evaluate.h"

enum { SCRATCH_LIMIT = 64 << 10 };

bool run_memory(const struct run *run, struct value pointer, struct bytes *bytes)
{
	struct bytes space = pointer.kind == VALUE_IN_RECORD     ? run->record
			     : pointer.kind == VALUE_IN_LITERALS ? run->literals
								 : buf_bytes(&run->scratch);
	size_t end = MIN(space.size, pointer.end);

	if (!value_is_object(pointer) || pointer.bits > end || !space.data)
		return false;
	*bytes = bytes_of(space.data + pointer.bits, end - pointer.bits);
	return true;
}

bool run_string(struct run *run, struct value pointer, struct bytes *text)
{
	if (pointer.kind == VALUE_NUMBER) {
		const char *string = kernel_string(run->kernel, pointer.bits);

		if (string)
			*text = bytes_of_string(string);
		return string;
	}
	if (!run_memory(run, pointer, text))
		return false;

	size_t room = text->size;

	text->size = strnlen((const char *)text->data, room);
	/* A string that runs into the end of a cut record is not the whole string. */
	return text->size < room || pointer.end == OPEN_END || pointer.bits + room == pointer.end;
}

bool run_add_scratch(struct run *run, struct bytes text)
{
	if (run->scratch.size + text.size > SCRATCH_LIMIT)
		return false;
	buf_put_bytes(&run->scratch, text);
	return true;
}

static struct value wrapped(const struct node *node, uint64_t bits)
{
	return value_number(wrap_bits(bits, node->width, node->is_signed));
}

static struct value divide(const struct node *node, uint64_t a, uint64_t b)
{
	bool wants_quotient = node->kind == NODE_DIVIDE;

	if (!b)
		return value_unknown();
	if (!node->is_signed)
		return value_number(wants_quotient ? a / b : a % b);
	if (b == UINT64_MAX) /* the smallest number divided by -1 would trap */
		return wrapped(node, wants_quotient ? -a : 0);
	return value_number(wants_quotient ? (int64_t)a / (int64_t)b : (int64_t)a % (int64_t)b);
}

static bool is_less(const struct node *node, uint64_t a, uint64_t b)
{
	return node->is_signed ? (int64_t)a < (int64_t)b : a < b;
}

/* Signed numbers wrap, as the kernel is compiled to have it. */
static struct value calculate(const struct node *node, uint64_t a, uint64_t b)
{
	switch (node->kind) {
	case NODE_ADD:
		return wrapped(node, a + b);
	case NODE_SUBTRACT:
		return wrapped(node, a - b);
	case NODE_MULTIPLY:
		return wrapped(node, a * b);
	case NODE_SHIFT_LEFT:
		return b < node->width ? wrapped(node, a << b) : value_unknown();
	case NODE_SHIFT_RIGHT:
		if (b >= node->width)
			return value_unknown();
		return value_number(node->is_signed ? (uint64_t)((int64_t)a >> b) : a >> b);
	case NODE_BIT_AND:
		return value_number(a & b);
	case NODE_BIT_OR:
		return value_number(a | b);
	case NODE_BIT_XOR:
		return value_number(a ^ b);
	case NODE_EQUAL:
		return value_number(a == b);
	case NODE_NOT_EQUAL:
		return value_number(a != b);
	case NODE_LESS:
		return value_number(is_less(node, a, b));
	case NODE_LESS_EQUAL:
		return value_number(!is_less(node, b, a));
	case NODE_GREATER:
		return value_number(is_less(node, b, a));
	case NODE_GREATER_EQUAL:
		return value_number(!is_less(node, a, b));
	default:
		return divide(node, a, b);
	}
}

/* `base` is a pointer to our bytes or an unknown variable, which only an offset can be added to. */
static struct value calculate_from(const struct node *node, struct value base, uint64_t number)
{
	bool asks_for_null = node->kind == NODE_EQUAL || node->kind == NODE_NOT_EQUAL;

	if (asks_for_null && !number && value_is_object(base))
		return value_number(node->kind == NODE_NOT_EQUAL);
	if ((node->kind != NODE_ADD && node->kind != NODE_SUBTRACT) || base.kind == VALUE_PAGE)
		return value_unknown();
	base.bits += node->kind == NODE_ADD ? number : -number;
	base.bits = wrap_bits(base.bits, node->width, true);
	return base;
}

static struct value evaluate_binary(struct run *run, const struct node *node)
{
	struct value a = evaluate(run, node->operands[0]), b = evaluate(run, node->operands[1]);

	if (LIKELY(a.kind == VALUE_NUMBER && b.kind == VALUE_NUMBER))
		return calculate(node, a.bits, b.bits);
	if (b.kind == VALUE_NUMBER)
		return calculate_from(node, a, b.bits);
	if (a.kind == VALUE_NUMBER && node->kind != NODE_SUBTRACT)
		return calculate_from(node, b, a.bits);
	return value_unknown();
}

static struct value evaluate_logical(struct run *run, const struct node *node)
{
	enum truth deciding = node->kind == NODE_OR ? TRUTH_YES : TRUTH_NO;
	enum truth left = value_truth(evaluate(run, node->operands[0]));
	enum truth right = left == deciding ? left : value_truth(evaluate(run, node->operands[1]));

	if (right == TRUTH_UNKNOWN || (left == TRUTH_UNKNOWN && right != deciding))
		return value_unknown();
	return value_number(right == TRUTH_YES);
}

static struct value evaluate_choice(struct run *run, const struct node *node)
{
	struct value condition = evaluate(run, node->operands[0]);

	switch (value_truth(condition)) {
	case TRUTH_YES:
		return node->count == 2 ? condition : evaluate(run, node->operands[1]);
	case TRUTH_NO:
		return evaluate(run, node->operands[node->count - 1]);
	default:
		return value_unknown();
	}
}

static struct value evaluate_conversion(struct run *run, const struct node *node)
{
	struct value value = evaluate(run, node->operands[0]);

	if (value.kind == VALUE_NUMBER)
		return wrapped(node, value.bits);
	return node->width >= 8 * run->kernel->target.word_size ? value : value_unknown();
}

static struct value evaluate_load(struct run *run, const struct node *node)
{
	struct value pointer = evaluate(run, node->operands[0]);
	size_t size = node->width / 8;
	struct bytes bytes;

	if (!is_integer_size(size) || !run_memory(run, pointer, &bytes) || bytes.size < size)
		return value_unknown();
	return wrapped(node, load_uint(bytes.data, size, run->kernel->target.big_endian));
}

static struct value evaluate_text(struct run *run, const struct node *node)
{
	SCOPED_BUF text = {0};

	if (!node->text(run, node, &text))
		return value_unknown();

	size_t start = run->scratch.size;

	buf_putc(&text, '\0');
	if (!run_add_scratch(run, buf_bytes(&text)))
		return value_unknown();
	return value_object(VALUE_IN_SCRATCH, start, run->scratch.size);
}

/* The address if it can be known, or else as much of a formula for it as the format gives. */
static struct value evaluate_page(struct run *run, const struct node *node)
{
	uint64_t pfn, address, index;

	if (evaluate_number(run, node->operands[0], &pfn) &&
	    pages_address(run->kernel, pfn, &address))
		return value_number(address);

	struct value page = evaluate(run, node->operands[1]);

	if (page.kind != VALUE_UNKNOWN || !evaluate_number(run, node->operands[3], &index))
		return page;

	uint64_t stride = pages_stride(run->kernel);

	page = node->operands[2]->value;
	page.kind = stride ? VALUE_RELATIVE : VALUE_PAGE;
	page.bits = stride ? index * stride : index;
	return page;
}

enum flow {
	FLOW_NEXT,
	FLOW_BREAK,
	FLOW_UNKNOWN /* what was done cannot be known */
};

static enum flow execute(struct run *run, const struct node *node);

static enum flow after_break(enum flow flow)
{
	return flow == FLOW_BREAK ? FLOW_NEXT : flow;
}

static enum flow execute_from(struct run *run, const struct node *block, size_t first)
{
	enum flow flow = FLOW_NEXT;

	for (size_t i = first; i < block->count && flow == FLOW_NEXT; i++)
		flow = execute(run, block->operands[i]);
	return flow;
}

static enum flow execute_switch(struct run *run, const struct node *node)
{
	const struct node *block = node->operands[1];
	size_t first = block->count;
	uint64_t selector, label;
	bool is_certain = true;

	if (!evaluate_number(run, node->operands[0], &selector))
		return FLOW_UNKNOWN;
	for (size_t i = 0; i < block->count; i++) {
		const struct node *statement = block->operands[i];

		if (statement->kind != NODE_CASE)
			continue;
		if (!statement->count) {
			first = i;
		} else if (!evaluate_number(run, statement->operands[0], &label)) {
			is_certain = false;
		} else if (wrapped(node, label).bits == selector) {
			first = i;
			is_certain = true;
			break;
		}
	}
	return is_certain ? after_break(execute_from(run, block, first)) : FLOW_UNKNOWN;
}

static enum flow execute(struct run *run, const struct node *node)
{
	enum truth truth;

	switch (node->kind) {
	case NODE_BLOCK:
		return execute_from(run, node, 0);
	case NODE_IF:
		truth = value_truth(evaluate(run, node->operands[0]));
		if (truth == TRUTH_UNKNOWN)
			return FLOW_UNKNOWN;
		return execute(run, node->operands[truth == TRUTH_YES ? 1 : 2]);
	case NODE_ONCE:
		return after_break(execute(run, node->operands[0]));
	case NODE_SWITCH:
		return execute_switch(run, node);
	case NODE_CASE:
		return FLOW_NEXT;
	case NODE_BREAK:
		return FLOW_BREAK;
	case NODE_OPAQUE:
		return FLOW_UNKNOWN;
	case NODE_CALL:
		return evaluate(run, node).kind == VALUE_UNKNOWN ? FLOW_UNKNOWN : FLOW_NEXT;
	default:
		evaluate(run, node);
		return FLOW_NEXT;
	}
}

struct value evaluate_node(struct run *run, const struct node *node)
{
	const struct node *const *operands = node->operands;
	uint64_t number;

	switch (node->kind) {
	case NODE_ADD ... NODE_GREATER_EQUAL:
		return evaluate_binary(run, node);
	case NODE_AND:
	case NODE_OR:
		return evaluate_logical(run, node);
	case NODE_CHOICE:
		return evaluate_choice(run, node);
	case NODE_CONVERT:
		return evaluate_conversion(run, node);
	case NODE_BITS:
		if (!evaluate_number(run, operands[0], &number))
			break;
		return wrapped(node, number >> node->shift);
	case NODE_LOAD:
		return evaluate_load(run, node);
	case NODE_LOCAL:
		return run->locals[node->slot];
	case NODE_STORE:
		return run->locals[node->slot] = evaluate(run, operands[0]);
	case NODE_PICK:
		if (!evaluate_number(run, operands[1], &number) || number >= operands[0]->count)
			break;
		return evaluate(run, operands[0]->operands[number]);
	case NODE_PAGE:
		return evaluate_page(run, node);
	case NODE_PAGE_STRIDE:
		number = pages_stride(run->kernel);
		return number ? value_number(number) : value_unknown();
	case NODE_SEQUENCE:
		if (execute(run, operands[0]) != FLOW_NEXT)
			break;
		return evaluate(run, operands[1]);
	case NODE_CALL:
		return node->call(run, node);
	case NODE_TEXT:
		return evaluate_text(run, node);
	default:
		break;
	}
	return value_unknown();
}
