/* A compiled `print fmt`. */
#include "tracefmt/parser.h"
#include "tracefmt/template.h"

enum { MAX_QUOTES_TRIED = 16 };

/* The comma or the end that follows the argument at `token`. */
static const struct token *argument_end(const struct token *token)
{
	for (int open = 0; token->kind != TOKEN_END && (open > 0 || !token_is(token, ",")); token++)
		open += token_bracket(token);
	return token;
}

/* Whether the tokens are ", argument" as many times as the format needs. */
static bool arguments_fit(struct bytes format, const struct token *token)
{
	size_t count = 0;

	for (; token_is(token, ",") && token[1].kind != TOKEN_END; count++)
		token = argument_end(token + 1);
	return count == template_argument_count(format) &&
	       (token->kind == TOKEN_END || token_is(token, ",")) &&
	       (!count || token[-1].kind != TOKEN_UNCLOSED);
}

/* Reads the format as string literals of C. Returns the token after them, or NULL. */
static const struct token *split_as_c(struct bytes text, struct buf *format, token_list *tokens)
{
	const struct token *token;

	format->size = 0;
	lexer_split(text, tokens);
	for (token = tokens->items; token->kind == TOKEN_STRING; token++)
		token_unquote(token, format);
	return token > tokens->items && (token->kind == TOKEN_END || token_is(token, ",")) ? token
											   : NULL;
}

/* TRACE_EVENT puts quotes around its format without escaping those inside it. */
static const struct token *split_verbatim(struct bytes text, struct buf *format, token_list *tokens)
{
	const uint8_t *end = text.data + text.size, *open = memchr(text.data, '"', text.size);
	const uint8_t *close = open;

	for (int tries = 0; close && tries < MAX_QUOTES_TRIED; tries++) {
		close = memmem(close + 1, (size_t)(end - close - 1), "\",", 2);
		if (!close)
			break;
		format->size = 0;
		buf_put(format, open + 1, (size_t)(close - open - 1));
		lexer_split(bytes_of(close + 1, (size_t)(end - close - 1)), tokens);
		if (arguments_fit(buf_bytes(format), tokens->items))
			return tokens->items;
	}
	return NULL;
}

/* Finds the format string, and returns the token after it, or NULL. */
static const struct token *split(struct bytes text, struct buf *format, token_list *tokens)
{
	const struct token *rest = split_as_c(text, format, tokens);

	if (rest && arguments_fit(buf_bytes(format), rest))
		return rest;
	rest = text.size ? split_verbatim(text, format, tokens) : NULL;
	return rest ? rest : split_as_c(text, format, tokens);
}

/* An argument that cannot be parsed is unknown, and spoils no other. */
static const struct node *parse_argument(struct parser *parser, struct program *program)
{
	const struct token *end = argument_end(parser->token);
	const struct node *node = parse_assignment(parser);

	if (parser->token != end)
		parser_fail(parser, "expected ','");
	if (parser->failure) {
		struct bytes near = parser->failed_at->text;

		if (!program->failure)
			program->failure = arena_printf(&parser->kernel->arena, "%s at '%.*s'",
							parser->failure, (int)MIN(near.size, 40),
							(const char *)near.data);
		node = node_unknown(parser->kernel, &type_unknown);
	}
	parser->failure = NULL;
	parser->token = end;
	return node;
}

struct program program_compile(struct kernel *kernel, const struct trace_format *format,
			       struct bytes print_fmt)
{
	struct program program = {0};
	SCOPED_BUF text = {0};
	token_list tokens = {0};
	node_list arguments = {0};
	const struct token *rest = split(print_fmt, &text, &tokens);
	struct parser parser = {
		.kernel = kernel, .format = format, .token = rest, .end = vec_last(&tokens)};

	while (rest && parser_accept(&parser, ",") && parser.token->kind != TOKEN_END)
		vec_push(&arguments, parse_argument(&parser, &program));
	if (rest)
		program.pieces = template_compile(kernel, buf_bytes(&text), arguments.items,
						  arguments.count);
	else
		program.failure = "expected a format string";
	if (!program.failure && arguments.count < template_argument_count(buf_bytes(&text)))
		program.failure = "too few arguments";
	program.literals =
		bytes_of(arena_copy(&kernel->arena, kernel->literals.data, kernel->literals.size),
			 kernel->literals.size);
	kernel->literals.size = 0;
	program.local_count = parser.local_count;
	vec_free(&parser.scope);
	vec_free(&arguments);
	vec_free(&tokens);
	return program;
}
