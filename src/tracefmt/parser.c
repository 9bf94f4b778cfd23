#include "tracefmt/parser.h"

void parser_fail(struct parser *parser, const char *failure)
{
	if (!parser->failure) {
		parser->failure = failure;
		parser->failed_at = parser->token;
	}
	parser->token = parser->end;
}

void parser_expect(struct parser *parser, const char *text)
{
	if (!parser_accept(parser, text) && !parser->failure)
		parser_fail(parser, arena_printf(&parser->kernel->arena, "expected '%s'", text));
}

bool parser_until(struct parser *parser, const char *closer)
{
	if (parser->token->kind != TOKEN_END)
		return !parser_accept(parser, closer);
	parser_expect(parser, closer);
	return false;
}

const char *parser_name(struct parser *parser)
{
	if (parser->token->kind != TOKEN_NAME) {
		parser_fail(parser, "expected a name");
		return "";
	}

	struct bytes text = parser->token++->text;

	return arena_copy(&parser->kernel->arena, text.data, text.size);
}

void parser_skip_group(struct parser *parser)
{
	size_t open = 0;

	do {
		if (parser->token->kind == TOKEN_END ||
		    (!open && token_bracket(parser->token) != 1)) {
			parser_fail(parser, "expected a pair of brackets");
			return;
		}
		open += token_bracket(parser->token++);
	} while (open);
}

void parser_enter(struct parser *parser)
{
	if (++parser->nesting > MAX_NESTING)
		parser_fail(parser, "nested too deeply");
}

const struct node *parser_leave(struct parser *parser, const struct node *node)
{
	parser->nesting--;
	/* One operator of the text may become several nodes. */
	if (node->depth <= 4 * MAX_NESTING)
		return node;
	parser_fail(parser, "nested too deeply");
	return node_unknown(parser->kernel, &type_unknown);
}

const struct node *parser_find_local(const struct parser *parser, const struct token *name)
{
	for (size_t i = parser->scope.count; i-- > 0;)
		if (token_is(name, parser->scope.items[i].name))
			return parser->scope.items[i].node;
	return NULL;
}
