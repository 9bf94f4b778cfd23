#include "tracefmt/node.h"

#include "tracefmt/evaluate.h"

static void inherit(struct node *node, const struct node *operand)
{
	node->varies |= operand->varies;
	node->depth = MAX(node->depth, operand->depth + 1);
	if (operand->field != NO_FIELD && operand->field != node->field)
		node->field = node->field == NO_FIELD ? operand->field : MANY_FIELDS;
}

struct node *node_new(struct kernel *kernel, enum node_kind kind, const struct type *type,
		      const struct node *const *operands, size_t count)
{
	struct node *node = arena_alloc(&kernel->arena, sizeof(*node) + count * sizeof(*operands));

	node->kind = kind;
	node->type = type;
	node->width = type->size >= 1 && type->size <= 8 ? (uint8_t)(8 * type->size) : 64;
	node->is_signed = type->is_signed;
	node->count = (uint32_t)count;
	for (size_t i = 0; i < count; i++)
		inherit(node, node->operands[i] = operands[i]);
	return node;
}

struct node *node_constant(struct kernel *kernel, const struct type *type, struct value value)
{
	struct node *node = node_new(kernel, NODE_CONSTANT, type, NULL, 0);

	node->value = value;
	node->value.bits = wrap_bits(value.bits, node->width, node->is_signed);
	return node;
}

const struct node *node_number(struct kernel *kernel, const struct type *type, uint64_t bits)
{
	return node_constant(kernel, type, value_number(bits));
}

const struct node *node_unknown(struct kernel *kernel, const struct type *type)
{
	return node_constant(kernel, type, value_unknown());
}

const struct node *node_string(struct kernel *kernel, struct bytes text)
{
	size_t start = kernel->literals.size;
	struct node *node = node_new(kernel, NODE_CONSTANT,
				     type_array(kernel, type_char(kernel), text.size + 1), NULL, 0);

	buf_put_bytes(&kernel->literals, text);
	buf_putc(&kernel->literals, '\0');
	node->value = value_object(VALUE_IN_LITERALS, start, kernel->literals.size);
	return node;
}

bool node_literal(const struct kernel *kernel, const struct node *node, struct bytes *text)
{
	if (node->kind != NODE_CONSTANT || node->value.kind != VALUE_IN_LITERALS ||
	    node->value.bits >= kernel->literals.size)
		return false;
	*text = bytes_of_string(kernel->literals.data + node->value.bits);
	return true;
}

const struct node *node_fold(struct kernel *kernel, struct node *node)
{
	for (size_t i = 0; i < node->count; i++)
		if (node->operands[i]->kind != NODE_CONSTANT)
			return node;
	node->value = evaluate(
		&(struct run){.kernel = kernel, .literals = buf_bytes(&kernel->literals)}, node);
	node->kind = NODE_CONSTANT;
	node->count = node->depth = 0;
	return node;
}

const struct node *node_retype(struct kernel *kernel, const struct node *node,
			       const struct type *type)
{
	/* A list may be long, and is shared by all its uses. */
	if (node->kind == NODE_LIST)
		return node_unknown(kernel, type);
	if (node->type == type)
		return node;

	struct node *copy = arena_copy(&kernel->arena, node,
				       sizeof(*node) + node->count * sizeof(node->operands[0]));

	copy->type = type;
	return copy;
}

/* An unknown result that still depends on its operands, so that it is not taken for a constant. */
static const struct node *spoil(struct kernel *kernel, const struct type *type,
				const struct node *left, const struct node *right)
{
	struct node *node = node_constant(kernel, type, value_unknown());

	inherit(node, left);
	inherit(node, right);
	return node;
}

const struct node *node_decay(struct kernel *kernel, const struct node *node)
{
	if (node->type->kind != TYPE_ARRAY)
		return node;
	return node_retype(kernel, node, type_pointer(kernel, node->type->target));
}

static bool conversion_keeps_bits(const struct type *from, const struct type *to)
{
	if (to->size == 8)
		return true;
	if (to->size == from->size)
		return to->is_signed == from->is_signed;
	return to->size > from->size && (to->is_signed || !from->is_signed);
}

const struct node *node_cast(struct kernel *kernel, const struct node *node,
			     const struct type *type)
{
	node = node_decay(kernel, node);
	if (type->kind == TYPE_VOID)
		return node_retype(kernel, node, type);
	if (type->kind == TYPE_STRUCT && type_equal(type, node->type))
		return node;
	if (!type_is_scalar(type) || node->type->kind == TYPE_STRUCT)
		return spoil(kernel, type, node, node);
	if (type->is_bool)
		return node_retype(kernel, node_unary(kernel, '!', node_unary(kernel, '!', node)),
				   type);
	if (type_is_scalar(node->type) && conversion_keeps_bits(node->type, type))
		return node_retype(kernel, node, type);
	return node_fold(kernel, NODE_OF(kernel, NODE_CONVERT, type, node));
}

const struct node *node_sizeof(struct kernel *kernel, const struct type *type)
{
	if (type_is_page(type)) {
		pages_want(kernel);
		/* No constant: records may yet tell it. */
		return node_new(kernel, NODE_PAGE_STRIDE, type_ulong(kernel), NULL, 0);
	}
	type = type_complete(kernel, type);
	if (type->size == SIZE_UNKNOWN)
		return node_unknown(kernel, type_ulong(kernel));
	return node_number(kernel, type_ulong(kernel), type->size);
}

const struct node *node_unary(struct kernel *kernel, char symbol, const struct node *operand)
{
	const struct node *zero = node_number(kernel, type_int(), 0);

	switch (symbol) {
	case '!':
		return node_fold(kernel, NODE_OF(kernel, NODE_EQUAL, type_int(), operand, zero));
	case '~':
		return node_binary(kernel, NODE_BIT_XOR, operand,
				   node_number(kernel, type_int(), UINT64_MAX));
	default:
		return node_binary(kernel, symbol == '-' ? NODE_SUBTRACT : NODE_ADD, zero, operand);
	}
}

/* The pfn in an index into the page array: "pfn", or "pfn - first_pfn". */
static const struct node *pfn_of_index(const struct node *index)
{
	if (index->kind == NODE_SUBTRACT && !index->operands[1]->varies)
		index = index->operands[0];
	return index->kind == NODE_FIELD ? index : NULL;
}

/* The page array as a formula's variable: by the format's name, address, or the kernel's name. */
static const struct node *name_page_array(struct kernel *kernel, const struct node *array)
{
	struct value value = array->kind == NODE_CONSTANT ? array->value : value_unknown();
	const char *name = "vmemmap";

	if (value.kind == VALUE_RELATIVE && !value.bits)
		return array;
	if (value.kind == VALUE_NUMBER)
		name = arena_printf(&kernel->arena, "%#llx", (unsigned long long)value.bits);
	return node_constant(kernel, array->type,
			     (struct value){.kind = VALUE_RELATIVE,
					    .name = intern_add_string(&kernel->names, name)});
}

static const struct node *move_pointer(struct kernel *kernel, enum node_kind kind,
				       const struct node *pointer, const struct node *index)
{
	const struct type *type = pointer->type;
	const struct node *offset =
		node_binary(kernel, NODE_MULTIPLY, node_cast(kernel, index, type_ulong(kernel)),
			    node_sizeof(kernel, type->target));
	const struct node *moved = node_fold(kernel, NODE_OF(kernel, kind, type, pointer, offset));
	const struct node *pfn = pfn_of_index(index);

	/* Every architecture spells the array's base differently, but none reads the record. */
	if (kind == NODE_ADD && type_is_page(type->target) && !pointer->varies && pfn)
		return NODE_OF(kernel, NODE_PAGE, type, pfn, moved,
			       name_page_array(kernel, pointer), index);
	return moved;
}

static const struct node *pointer_difference(struct kernel *kernel, const struct node *left,
					     const struct node *right)
{
	const struct type *type = type_integer(kernel->target.word_size, true);

	return node_binary(kernel, NODE_DIVIDE,
			   node_fold(kernel, NODE_OF(kernel, NODE_SUBTRACT, type, left, right)),
			   node_cast(kernel, node_sizeof(kernel, left->type->target), type));
}

static const struct node *compare(struct kernel *kernel, enum node_kind kind,
				  const struct node *left, const struct node *right)
{
	bool has_pointer = left->type->kind == TYPE_POINTER || right->type->kind == TYPE_POINTER;
	const struct type *type =
		has_pointer ? type_ulong(kernel) : type_common(left->type, right->type);
	struct node *node = NODE_OF(kernel, kind, type_int(), node_cast(kernel, left, type),
				    node_cast(kernel, right, type));

	node->is_signed = type->is_signed;
	return node_fold(kernel, node);
}

const struct node *node_binary(struct kernel *kernel, enum node_kind kind, const struct node *left,
			       const struct node *right)
{
	left = node_decay(kernel, left);
	right = node_decay(kernel, right);
	if (kind == NODE_AND || kind == NODE_OR)
		return node_fold(kernel, NODE_OF(kernel, kind, type_int(), left, right));
	if (kind >= NODE_EQUAL)
		return compare(kernel, kind, left, right);

	bool left_points = left->type->kind == TYPE_POINTER;
	bool right_points = right->type->kind == TYPE_POINTER;

	if (kind == NODE_SUBTRACT && left_points && right_points)
		return pointer_difference(kernel, left, right);
	if ((kind == NODE_ADD || kind == NODE_SUBTRACT) && left_points && !right_points)
		return move_pointer(kernel, kind, left, right);
	if (kind == NODE_ADD && right_points && !left_points)
		return move_pointer(kernel, kind, right, left);

	bool is_shift = kind == NODE_SHIFT_LEFT || kind == NODE_SHIFT_RIGHT;
	const struct type *type = type_common(left->type, is_shift ? left->type : right->type);

	if (type->kind == TYPE_UNKNOWN)
		return spoil(kernel, type, left, right);
	return node_fold(kernel, NODE_OF(kernel, kind, type, node_cast(kernel, left, type),
					 is_shift ? right : node_cast(kernel, right, type)));
}

static const struct type *choice_type(const struct type *a, const struct type *b)
{
	if (a->kind == TYPE_POINTER && (b->kind != TYPE_POINTER || a->target->kind != TYPE_VOID))
		return a;
	return b->kind == TYPE_POINTER ? b : type_common(a, b);
}

/* A branch keeps its value when the other one's type is unknown. */
static const struct node *branch(struct kernel *kernel, const struct node *node,
				 const struct type *type)
{
	return type_is_scalar(type) && type_is_scalar(node->type) ? node_cast(kernel, node, type)
								  : node_retype(kernel, node, type);
}

const struct node *node_choice(struct kernel *kernel, const struct node *condition,
			       const struct node *then, const struct node *otherwise)
{
	const struct node *first = node_decay(kernel, then ? then : condition);

	otherwise = node_decay(kernel, otherwise);

	const struct type *type = choice_type(first->type, otherwise->type);

	first = branch(kernel, first, type);
	otherwise = branch(kernel, otherwise, type);
	if (node_is_number(condition))
		return condition->value.bits ? first : otherwise;
	if (!then)
		return NODE_OF(kernel, NODE_CHOICE, type, first, otherwise);
	return NODE_OF(kernel, NODE_CHOICE, type, condition, first, otherwise);
}
