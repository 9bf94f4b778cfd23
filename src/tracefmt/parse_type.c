/* Type names, and telling them from expressions when the name's declaration is not at hand. */
#include "tracefmt/integer_names.h"
#include "tracefmt/parser.h"

/* A typedef whose size depends on the kernel is known when the format has a field of it. */
static const struct type *type_of_fields(const struct parser *parser, const struct token *name)
{
	for (size_t i = 0; i < parser->format->field_count; i++) {
		const struct trace_field *field = &parser->format->fields[i];

		if (field->kind == TRACE_FIELD_NUMBER && token_is(name, field->type) &&
		    !streq(parser->format->system, "syscalls")) /* these widen all to a word */
			return type_integer(field->size, field->is_signed);
	}
	return NULL;
}

static const struct type *find_typedef(struct parser *parser, const struct token *name)
{
	const struct type *type = type_builtin(parser->kernel, name->text);

	if (!type) {
		SCOPED_FREE char *text = xstrndup((const char *)name->text.data, name->text.size);

		type = type_look_up(parser->kernel, BTF_TYPEDEFS, text);
	}
	return type ? type : type_of_fields(parser, name);
}

static bool is_typeof(const struct token *token)
{
	return is_one_of(token->text, "typeof __typeof__ __typeof __typeof_unqual__");
}

static bool ends_in_t(struct bytes name)
{
	return name.size > 2 && memcmp(name.data + name.size - 2, "_t", 2) == 0;
}

/* Whether what follows a name makes sense only if that is a type. */
static bool follows_type(const struct token *next)
{
	if (next->kind == TOKEN_NAME)
		return true;
	if (token_is(next, "*"))
		return token_is(next + 1, ")") ||
		       (token_is(next + 1, "*") && token_is(next + 2, ")"));
	if (!token_is(next, ")"))
		return false;
	next++;
	return next->kind == TOKEN_NAME || next->kind == TOKEN_NUMBER || token_is(next, "(") ||
	       token_is(next, "{") || token_is(next, "~") || token_is(next, "!");
}

bool parser_sees_type(struct parser *parser, const struct token *token)
{
	if (token->kind != TOKEN_NAME || is_one_of(token->text, "REC sizeof") ||
	    parser_find_local(parser, token))
		return false;
	if (is_qualifier(token->text) || is_typeof(token) ||
	    is_one_of(token->text, "struct union enum void") ||
	    type_builtin(parser->kernel, token->text))
		return true;
	return follows_type(token + 1) || (ends_in_t(token->text) && !token_is(token + 1, "("));
}

static const struct type *parse_typeof(struct parser *parser)
{
	const struct type *type;

	parser_enter(parser);
	parser_expect(parser, "(");
	if (parser_sees_type(parser, parser->token))
		type = parse_type_name(parser);
	else
		type = parse_expression(parser)->type;
	parser_expect(parser, ")");
	parser->nesting--;
	return type;
}

static const struct type *parse_struct(struct parser *parser)
{
	if (!token_is(parser->token, "{"))
		return type_struct(parser->kernel, parser_name(parser), SIZE_UNKNOWN);

	/* The kernel asserts inside an expression by the size of an empty struct. */
	const struct token *first = parser->token + 1;
	bool is_assertion = token_is(first, "_Static_assert") ||
			    (token_is(first, "int") && token_is(first + 1, ":"));

	parser_skip_group(parser);
	return is_assertion ? type_struct(parser->kernel, "", 0) : &type_unknown;
}

static void skip_qualifiers(struct parser *parser)
{
	for (;;) {
		if (parser_accept(parser, "__attribute__"))
			parser_skip_group(parser);
		else if (is_qualifier(parser->token->text))
			parser->token++;
		else
			return;
	}
}

static const struct type *parse_integer_keywords(struct parser *parser)
{
	SCOPED_BUF spelling = {0};

	while (is_integer_keyword(parser->token->text)) {
		if (spelling.size)
			buf_putc(&spelling, ' ');
		buf_put_bytes(&spelling, parser->token++->text);
		skip_qualifiers(parser);
	}
	return type_builtin(parser->kernel, buf_bytes(&spelling));
}

/* NULL if the type is not known. */
static const struct type *parse_base_type(struct parser *parser)
{
	if (is_integer_keyword(parser->token->text))
		return parse_integer_keywords(parser);
	if (parser_accept(parser, "void"))
		return &type_void;
	if (parser_accept(parser, "struct") || parser_accept(parser, "union"))
		return parse_struct(parser);
	if (parser_accept(parser, "enum"))
		return type_look_up(parser->kernel, BTF_TAGS, parser_name(parser));
	if (parser->token->kind != TOKEN_NAME) {
		parser_fail(parser, "expected a type");
		return NULL;
	}

	const struct token *name = parser->token++;

	return is_typeof(name) ? parse_typeof(parser) : find_typedef(parser, name);
}

const struct type *parse_specifiers(struct parser *parser)
{
	skip_qualifiers(parser);

	const struct type *type = parse_base_type(parser);

	skip_qualifiers(parser);
	return type ? type : &type_unknown;
}

const struct type *parse_pointers(struct parser *parser, const struct type *type)
{
	while (parser_accept(parser, "*")) {
		type = type_pointer(parser->kernel, type);
		skip_qualifiers(parser);
	}
	return type;
}

const struct type *parse_type_name(struct parser *parser)
{
	return parse_pointers(parser, parse_specifiers(parser));
}

/* A field's element size is one also when its format does not tell. */
static bool format_gives_type(const struct parser *parser, const struct trace_field *field)
{
	if (strchr(field->type, '*') || starts_with(field->type, "struct "))
		return false;
	return field->kind != TRACE_FIELD_ARRAY || field->element_size > 1 ||
	       type_builtin(parser->kernel, bytes_of_string(field->type));
}

const struct type *parse_field_type(struct parser *parser, const struct trace_field *field,
				    bool needs_members)
{
	/* Parsing the name may cost reading BTF. */
	if (strchr(field->type, '(') || (!needs_members && format_gives_type(parser, field)))
		return type_integer(field->element_size, field->is_signed);

	token_list tokens = {0};

	lexer_split(bytes_of_string(field->type), &tokens);

	struct parser inner = {.kernel = parser->kernel,
			       .format = parser->format,
			       .token = tokens.items,
			       .end = vec_last(&tokens)};
	const struct type *type = parse_type_name(&inner);

	vec_free(&tokens);
	return type;
}
