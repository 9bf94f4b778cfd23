/* Literals, names, fields, calls, and the suffixes that follow them. */
#include "tracefmt/access.h"
#include "tracefmt/helpers.h"
#include "tracefmt/parser.h"

static const struct node *fail(struct parser *parser, const char *failure)
{
	parser_fail(parser, failure);
	return node_unknown(parser->kernel, &type_unknown);
}

/* A number has the first type that holds it, among those that its base and suffix allow. */
static const struct node *parse_number(struct parser *parser)
{
	const unsigned sizes[] = {4, parser->kernel->target.word_size, 8};
	const struct type *type = type_integer(8, false);
	struct number_literal number;

	if (!token_number(parser->token, &number))
		return fail(parser, "expected an integer");
	parser->token++;
	for (size_t i = MIN(number.longs, 2); i < COUNT_OF(sizes); i++) {
		uint64_t largest = wrap_bits(UINT64_MAX, 8 * sizes[i], false);
		bool is_signed = !number.is_unsigned && number.value <= largest / 2;

		if (is_signed ||
		    (number.value <= largest && (number.is_unsigned || !number.is_decimal))) {
			type = type_integer(sizes[i], is_signed);
			break;
		}
	}
	return node_number(parser->kernel, type, number.value);
}

static const struct node *parse_quoted(struct parser *parser)
{
	struct kernel *kernel = parser->kernel;
	SCOPED_BUF text = {0};

	if (parser->token->kind == TOKEN_STRING) {
		while (parser->token->kind == TOKEN_STRING)
			token_unquote(parser->token++, &text);
		return node_string(kernel, buf_bytes(&text));
	}
	token_unquote(parser->token++, &text);
	if (text.size != 1)
		return fail(parser, "expected one character");
	return node_cast(kernel, node_number(kernel, type_char(kernel), (uint8_t)text.data[0]),
			 type_int());
}

/* After "REC". */
static const struct node *parse_field(struct parser *parser)
{
	parser_expect(parser, "->");

	const char *name = parser_name(parser);
	const struct trace_field *field = trace_format_field(parser->format, name);

	if (!field && streq(name, "ent") && parser_accept(parser, ".")) {
		name = arena_printf(&parser->kernel->arena, "common_%s", parser_name(parser));
		field = trace_format_field(parser->format, name);
	}
	/* Formats leave out some members of the kernel's record. */
	if (!field)
		return node_unknown(parser->kernel, &type_unknown);

	bool needs_members = token_is(parser->token, ".") || token_is(parser->token, "->");

	return access_field(parser->kernel, parser->format, field,
			    parse_field_type(parser, field, needs_members));
}

/* The first argument of __get_str() and its kin is a field's bare name. */
static const struct node *parse_dynamic_field(struct parser *parser)
{
	struct kernel *kernel = parser->kernel;
	const struct trace_field *field = trace_format_field(parser->format, parser_name(parser));

	if (!field)
		return node_unknown(kernel, &type_unknown);
	if (field->is_dynamic)
		return helper_locate(kernel, access_field_word(kernel, parser->format, field),
				     field);

	const struct node *node =
		access_field(kernel, parser->format, field, parse_field_type(parser, field, false));

	/* A probe's array of strings is an array of locations. */
	if (parser_accept(parser, "[")) {
		node = access_element(kernel, node, parse_expression(parser));
		parser_expect(parser, "]");
		return helper_locate(kernel, node, NULL);
	}
	return node;
}

static const struct node *parse_types_compatible(struct parser *parser)
{
	const struct type *a = parse_type_name(parser);

	parser_expect(parser, ",");

	const struct type *b = parse_type_name(parser);

	parser_expect(parser, ")");
	if (a->kind == TYPE_UNKNOWN || b->kind == TYPE_UNKNOWN)
		return node_unknown(parser->kernel, type_int());
	return node_number(parser->kernel, type_int(), type_equal(a, b));
}

static const struct node *parse_generic(struct parser *parser)
{
	const struct type *type = node_decay(parser->kernel, parse_assignment(parser))->type;
	const struct node *chosen = NULL, *otherwise = NULL;

	while (parser_accept(parser, ",")) {
		const struct type *label =
			parser_accept(parser, "default") ? NULL : parse_type_name(parser);

		parser_expect(parser, ":");

		const struct node *result = parse_assignment(parser);

		if (!label)
			otherwise = result;
		else if (!chosen && type_equal(label, type))
			chosen = result;
	}
	parser_expect(parser, ")");
	chosen = chosen ? chosen : otherwise;
	if (!chosen || type->kind == TYPE_UNKNOWN)
		return node_unknown(parser->kernel, &type_unknown);
	return chosen;
}

/* After "name(". */
static const struct node *parse_call(struct parser *parser, const char *name)
{
	node_list arguments = {0};

	if (streq(name, "__builtin_types_compatible_p"))
		return parse_types_compatible(parser);
	if (streq(name, "_Generic"))
		return parse_generic(parser);
	while (parser_until(parser, ")")) {
		bool is_field = !arguments.count && helper_takes_field(name);

		vec_push(&arguments,
			 is_field ? parse_dynamic_field(parser) : parse_initializer(parser));
		if (!token_is(parser->token, ")"))
			parser_expect(parser, ",");
	}

	const struct node *call = parser->failure ? node_unknown(parser->kernel, &type_unknown)
						  : helper_call(parser->kernel, name,
								arguments.items, arguments.count);

	vec_free(&arguments);
	return call;
}

static const struct node *parse_name(struct parser *parser)
{
	const struct node *local = parser_find_local(parser, parser->token);
	const char *name = parser_name(parser);

	if (local)
		return local;
	if (streq(name, "REC"))
		return parse_field(parser);
	if (parser_accept(parser, "("))
		return parse_call(parser, name);
	return access_name(parser->kernel, name);
}

/* After "(". */
static const struct node *parse_bracketed(struct parser *parser)
{
	if (token_is(parser->token, "REC") && token_is(parser->token + 1, ")")) {
		parser->token += 2;
		return parse_field(parser);
	}

	const struct node *node = parser_accept(parser, "{") ? parse_statement_expression(parser)
							     : parse_expression(parser);

	parser_expect(parser, ")");
	return node;
}

static const struct node *parse_primary(struct parser *parser)
{
	switch (parser->token->kind) {
	case TOKEN_NUMBER:
		return parse_number(parser);
	case TOKEN_STRING:
	case TOKEN_CHARACTER:
		return parse_quoted(parser);
	case TOKEN_NAME:
		return parse_name(parser);
	default:
		if (parser_accept(parser, "("))
			return parse_bracketed(parser);
		return fail(parser, "expected an expression");
	}
}

static const struct node *parse_suffixes(struct parser *parser, const struct node *node)
{
	struct kernel *kernel = parser->kernel;

	for (;;) {
		if (parser_accept(parser, "[")) {
			node = access_element(kernel, node, parse_expression(parser));
			parser_expect(parser, "]");
		} else if (parser_accept(parser, ".")) {
			const char *name = parser_name(parser);
			bool is_designated =
				node->kind == NODE_DESIGNATED && streq(node->data, name);

			node = is_designated ? node->operands[0]
					     : access_member(kernel, node, name);
		} else if (parser_accept(parser, "->")) {
			node = access_member(kernel, access_pointee(kernel, node),
					     parser_name(parser));
		} else {
			return node;
		}
	}
}

const struct node *parse_postfix(struct parser *parser)
{
	return parse_suffixes(parser, parse_primary(parser));
}

/* Formats before Linux 4.10 wrap a time as "(ktime_t){.tv64 = x}" only to unwrap it again. */
const struct node *parse_compound_literal(struct parser *parser, const struct type *type)
{
	struct kernel *kernel = parser->kernel;
	const char *member = NULL;

	parser_expect(parser, "{");
	if (parser_accept(parser, ".")) {
		member = parser_name(parser);
		parser_expect(parser, "=");
	}

	const struct node *value = parse_assignment(parser);

	parser_expect(parser, "}");
	if (!member)
		return parse_suffixes(parser, node_cast(kernel, value, type));

	const struct type *member_type =
		access_member(kernel, node_unknown(kernel, type), member)->type;
	struct node *node = NODE_OF(
		kernel, NODE_DESIGNATED, type,
		type_is_scalar(member_type) ? node_cast(kernel, value, member_type) : value);

	node->data = arena_strdup(&kernel->arena, member);
	return parse_suffixes(parser, node);
}
