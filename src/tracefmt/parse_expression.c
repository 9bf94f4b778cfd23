/* C's operators, from the comma down to casts and prefixes. */
#include "tracefmt/access.h"
#include "tracefmt/parser.h"

static const struct binary_operator {
	const char *text, *assigning;
	unsigned precedence;
	enum node_kind kind;
} binary_operators[] = {
	{"|", "|=", 3, NODE_BIT_OR},        {"<<", "<<=", 8, NODE_SHIFT_LEFT},
	{">>", ">>=", 8, NODE_SHIFT_RIGHT}, {"&", "&=", 5, NODE_BIT_AND},
	{"^", "^=", 4, NODE_BIT_XOR},       {"+", "+=", 9, NODE_ADD},
	{"-", "-=", 9, NODE_SUBTRACT},      {"*", "*=", 10, NODE_MULTIPLY},
	{"/", "/=", 10, NODE_DIVIDE},       {"%", "%=", 10, NODE_REMAINDER},
	{"<", NULL, 7, NODE_LESS},          {"<=", NULL, 7, NODE_LESS_EQUAL},
	{">", NULL, 7, NODE_GREATER},       {">=", NULL, 7, NODE_GREATER_EQUAL},
	{"==", NULL, 6, NODE_EQUAL},        {"!=", NULL, 6, NODE_NOT_EQUAL},
	{"&&", NULL, 2, NODE_AND},          {"||", NULL, 1, NODE_OR},
};

static const struct binary_operator *find_operator(const struct token *token, bool assigning)
{
	if (token->kind != TOKEN_PUNCTUATOR || token_is(token, ")"))
		return NULL;
	for (size_t i = 0; i < COUNT_OF(binary_operators); i++) {
		const struct binary_operator *found = &binary_operators[i];
		const char *text = assigning ? found->assigning : found->text;

		if (text && token_is(token, text))
			return found;
	}
	return NULL;
}

static const struct node *parse_unary(struct parser *parser);

/* Takes "(type)" if that comes next, else returns NULL. */
static const struct type *parse_type_in_brackets(struct parser *parser)
{
	if (!token_is(parser->token, "(") || !parser_sees_type(parser, parser->token + 1))
		return NULL;
	parser->token++;

	const struct type *type = parse_type_name(parser);

	parser_expect(parser, ")");
	return type;
}

static const struct node *parse_prefixed(struct parser *parser)
{
	struct kernel *kernel = parser->kernel;
	const struct type *type = parse_type_in_brackets(parser);

	if (type && token_is(parser->token, "{"))
		return parse_compound_literal(parser, type);
	if (type)
		return node_cast(kernel, parse_unary(parser), type);
	if (parser_accept(parser, "sizeof")) {
		type = parse_type_in_brackets(parser);
		return node_sizeof(kernel, type ? type : parse_unary(parser)->type);
	}
	if (parser_accept(parser, "*"))
		return access_pointee(kernel, parse_unary(parser));
	if (parser_accept(parser, "&"))
		return access_address(kernel, parse_unary(parser));
	if (parser_accept(parser, "__extension__"))
		return parse_unary(parser);
	if (parser->token->text.size == 1 && strchr("+-!~", *parser->token->text.data)) {
		char symbol = (char)*parser->token++->text.data;

		return node_unary(kernel, symbol, parse_unary(parser));
	}
	return parse_postfix(parser);
}

static const struct node *parse_unary(struct parser *parser)
{
	parser_enter(parser);
	return parser_leave(parser, parse_prefixed(parser));
}

static const struct node *parse_binary(struct parser *parser, unsigned weakest)
{
	const struct node *left = parse_unary(parser);
	const struct binary_operator *found;

	while ((found = find_operator(parser->token, false)) && found->precedence >= weakest) {
		parser->token++;
		parser_enter(parser);

		const struct node *right = parse_binary(parser, found->precedence + 1);

		left = parser_leave(parser, node_binary(parser->kernel, found->kind, left, right));
	}
	return left;
}

static const struct node *parse_conditional(struct parser *parser)
{
	const struct node *condition = parse_binary(parser, 1), *then = NULL;

	if (!parser_accept(parser, "?"))
		return condition;
	parser_enter(parser);
	if (!token_is(parser->token, ":"))
		then = parse_expression(parser);
	parser_expect(parser, ":");
	return parser_leave(
		parser, node_choice(parser->kernel, condition, then, parse_conditional(parser)));
}

/* The local that an assignment to `target` replaces as a whole, or NULL. */
static const struct node *assigned_local(const struct node *target)
{
	if (target->kind == NODE_BITS && target->width == target->operands[0]->width)
		target = target->operands[0];
	return target->kind == NODE_LOCAL ? target : NULL;
}

const struct node *parse_assignment(struct parser *parser)
{
	struct kernel *kernel = parser->kernel;
	const struct node *target = parse_conditional(parser);
	const struct binary_operator *found = find_operator(parser->token, true);

	if (!found && !token_is(parser->token, "="))
		return target;
	parser->token++;
	parser_enter(parser);

	const struct node *value = parse_assignment(parser), *local = assigned_local(target);

	if (!local)
		return parser_leave(parser, NODE_OF(kernel, NODE_OPAQUE, target->type, value));
	if (found)
		value = node_binary(kernel, found->kind, target, value);

	struct node *store =
		NODE_OF(kernel, NODE_STORE, target->type, node_cast(kernel, value, target->type));

	store->slot = local->slot;
	return parser_leave(parser, store);
}

const struct node *parse_expression(struct parser *parser)
{
	const struct node *left = parse_assignment(parser);

	while (parser_accept(parser, ",")) {
		parser_enter(parser);

		const struct node *right = node_decay(parser->kernel, parse_assignment(parser));

		left = parser_leave(
			parser, NODE_OF(parser->kernel, NODE_SEQUENCE, right->type, left, right));
	}
	return left;
}

const struct node *parse_initializer(struct parser *parser)
{
	node_list items = {0};

	if (!parser_accept(parser, "{"))
		return parse_assignment(parser);
	parser_enter(parser);
	while (parser_until(parser, "}")) {
		vec_push(&items, parse_initializer(parser));
		if (!token_is(parser->token, "}"))
			parser_expect(parser, ",");
	}

	const struct node *list =
		node_new(parser->kernel, NODE_LIST, &type_unknown, items.items, items.count);

	vec_free(&items);
	return parser_leave(parser, list);
}
