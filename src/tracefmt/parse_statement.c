/* GNU C's statement expressions: locals, if and switch. Loops are refused. */
#include "tracefmt/integer_names.h"
#include "tracefmt/parser.h"

static const struct node *block_of(struct parser *parser, node_list *statements)
{
	const struct node *block = node_new(parser->kernel, NODE_BLOCK, &type_void,
					    statements->items, statements->count);

	vec_free(statements);
	return block;
}

static const struct node *nothing(struct parser *parser)
{
	return block_of(parser, &(node_list){0});
}

static void declare(struct parser *parser, const char *name, const struct node *node)
{
	if (parser->scope.count >= MAX_LOCALS)
		parser_fail(parser, "too many variables");
	else
		vec_push(&parser->scope, (struct local){name, node});
}

/* Arrays are tables of constants: their name stands for the list itself. */
static const struct node *parse_array(struct parser *parser, const struct type *element)
{
	struct kernel *kernel = parser->kernel;

	parser_skip_group(parser);
	if (!parser_accept(parser, "="))
		return node_unknown(kernel, &type_unknown);

	const struct node *items = parse_initializer(parser);

	if (items->kind != NODE_LIST)
		return node_unknown(kernel, &type_unknown);

	struct node *array = node_new(kernel, NODE_LIST, type_array(kernel, element, items->count),
				      items->operands, items->count);

	for (size_t i = 0; i < array->count; i++) {
		const struct node *item = node_cast(kernel, items->operands[i], element);

		array->operands[i] =
			item->kind == NODE_CONSTANT ? item : node_unknown(kernel, element);
	}
	return array;
}

/* `type` is NULL for __auto_type. */
static const struct node *parse_variable(struct parser *parser, const char *name,
					 const struct type *type)
{
	struct kernel *kernel = parser->kernel;
	const struct node *value = parser_accept(parser, "=")
					   ? node_decay(kernel, parse_initializer(parser))
					   : node_unknown(kernel, &type_unknown);

	type = type_complete(kernel, type ? type : value->type);

	struct node *local = node_new(kernel, NODE_LOCAL, type, NULL, 0);
	struct node *store = NODE_OF(kernel, NODE_STORE, type, node_cast(kernel, value, type));

	local->varies = true;
	local->slot = store->slot = parser->local_count++;
	declare(parser, name, local);
	return store;
}

static const struct node *parse_declaration(struct parser *parser)
{
	node_list stores = {0};

	parser_accept(parser, "const");

	const struct type *base =
		parser_accept(parser, "__auto_type") ? NULL : parse_specifiers(parser);

	do {
		const struct type *type = base ? parse_pointers(parser, base) : NULL;
		const char *name = parser_name(parser);

		if (type && token_is(parser->token, "["))
			declare(parser, name, parse_array(parser, type));
		else
			vec_push(&stores, parse_variable(parser, name, type));
	} while (parser_accept(parser, ","));
	parser_expect(parser, ";");
	return block_of(parser, &stores);
}

static const struct node *parse_statement(struct parser *parser, bool in_switch);

/* After "{". Leaves its locals in scope. */
static node_list parse_statements(struct parser *parser, bool in_switch)
{
	node_list statements = {0};

	while (parser_until(parser, "}"))
		vec_push(&statements, parse_statement(parser, in_switch));
	return statements;
}

static const struct node *parse_block(struct parser *parser, bool in_switch)
{
	size_t outer = parser->scope.count;

	parser_expect(parser, "{");

	node_list statements = parse_statements(parser, in_switch);

	parser->scope.count = outer;
	return block_of(parser, &statements);
}

static const struct node *parse_condition(struct parser *parser)
{
	parser_expect(parser, "(");

	const struct node *condition = parse_expression(parser);

	parser_expect(parser, ")");
	return condition;
}

static const struct node *parse_if(struct parser *parser)
{
	const struct node *condition = parse_condition(parser);
	const struct node *then = parse_statement(parser, false);
	const struct node *otherwise =
		parser_accept(parser, "else") ? parse_statement(parser, false) : nothing(parser);

	return NODE_OF(parser->kernel, NODE_IF, &type_void, condition, then, otherwise);
}

static const struct node *parse_switch(struct parser *parser)
{
	const struct node *selector = parse_condition(parser), *block = parse_block(parser, true);
	struct node *node =
		NODE_OF(parser->kernel, NODE_SWITCH, type_promote(selector->type), selector, block);

	node->type = &type_void; /* the labels still wrap as the selector does */
	return node;
}

static const struct node *parse_label(struct parser *parser)
{
	const struct node *label = NULL;

	if (!parser_accept(parser, "default")) {
		parser_expect(parser, "case");
		label = parse_assignment(parser);
	}
	parser_expect(parser, ":");
	return node_new(parser->kernel, NODE_CASE, &type_void, &label, label != NULL);
}

/* "do { ... } while (0)", after "do". */
static const struct node *parse_once(struct parser *parser)
{
	const struct node *block;

	/* One that starts by declaring a function is an assertion, which held at compile time. */
	if (token_is(parser->token, "{") &&
	    is_one_of(parser->token[1].text, "extern __attribute__")) {
		parser_skip_group(parser);
		block = nothing(parser);
	} else {
		block = parse_block(parser, false);
	}
	parser_expect(parser, "while");

	const struct node *condition = parse_condition(parser);

	if (!node_is_number(condition) || condition->value.bits)
		parser_fail(parser, "loops are not evaluated");
	return NODE_OF(parser->kernel, NODE_ONCE, &type_void, block);
}

static const struct node *parse_simple_statement(struct parser *parser)
{
	if (parser_accept(parser, "break"))
		return node_new(parser->kernel, NODE_BREAK, &type_void, NULL, 0);
	if (parser_accept(parser, "do"))
		return parse_once(parser);
	if (parser_accept(parser, "_Static_assert") || parser_accept(parser, "__attribute__"))
		parser_skip_group(parser);
	else if (is_one_of(parser->token->text, "for while goto return"))
		parser_fail(parser, "loops and jumps are not evaluated");
	else if (!token_is(parser->token, ";"))
		return parse_expression(parser);
	return nothing(parser);
}

static const struct node *parse_any_statement(struct parser *parser, bool in_switch)
{
	if (token_is(parser->token, "{"))
		return parse_block(parser, false);
	if (parser_accept(parser, "if"))
		return parse_if(parser);
	if (parser_accept(parser, "switch"))
		return parse_switch(parser);
	if (in_switch && is_one_of(parser->token->text, "case default"))
		return parse_label(parser);
	if (parser_sees_type(parser, parser->token))
		return parse_declaration(parser);

	const struct node *statement = parse_simple_statement(parser);

	parser_expect(parser, ";");
	return statement;
}

static const struct node *parse_statement(struct parser *parser, bool in_switch)
{
	parser_enter(parser);
	return parser_leave(parser, parse_any_statement(parser, in_switch));
}

const struct node *parse_statement_expression(struct parser *parser)
{
	size_t outer = parser->scope.count;
	node_list statements = parse_statements(parser, false);
	const struct node *result;

	parser->scope.count = outer;
	if (statements.count && (*vec_last(&statements))->kind < NODE_BLOCK)
		result = node_decay(parser->kernel, statements.items[--statements.count]);
	else
		result = node_unknown(parser->kernel, &type_void);

	const struct node *block = block_of(parser, &statements);

	return NODE_OF(parser->kernel, NODE_SEQUENCE, result->type, block, result);
}
