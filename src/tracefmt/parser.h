/*
 * A recursive-descent parser for the arguments of a `print fmt`, which builds typed nodes as it
 * goes. A failure is sticky: the input then seems to end, and every function still returns a node.
 */
#pragma once

#include "tracefmt/lexer.h"
#include "tracefmt/node.h"

enum {
	MAX_NESTING = 256, /* of brackets and of operators */
	MAX_LOCALS = 256,
};

struct local {
	const char *name;
	const struct node *node; /* NODE_LOCAL, or the constant that an array holds */
};

struct parser {
	struct kernel *kernel;
	const struct trace_format *format;
	const struct token *token, *end; /* `end` is the TOKEN_END */
	unsigned nesting;
	VEC(struct local) scope;
	uint32_t local_count;
	const char *failure; /* what was expected or is wrong, or NULL */
	const struct token *failed_at;
};

void parser_fail(struct parser *parser, const char *failure);

static inline bool parser_accept(struct parser *parser, const char *text)
{
	if (!token_is(parser->token, text))
		return false;
	parser->token++;
	return true;
}

void parser_expect(struct parser *parser, const char *text);

/* True until the `closer` was taken, or parsing failed. */
bool parser_until(struct parser *parser, const char *closer);

/* Takes a name, and returns a copy that lasts. */
const char *parser_name(struct parser *parser);

/* Skips from an opening bracket to after its partner. */
void parser_skip_group(struct parser *parser);

/* Go around each function that may recur. parser_leave() also bounds the depth of its result. */
void parser_enter(struct parser *parser);
const struct node *parser_leave(struct parser *parser, const struct node *node);

const struct node *parser_find_local(const struct parser *parser, const struct token *name);

/* parse_expression.c */
const struct node *parse_expression(struct parser *parser);
const struct node *parse_assignment(struct parser *parser);

/* An expression, or a list of these in braces. */
const struct node *parse_initializer(struct parser *parser);

/* parse_primary.c */
const struct node *parse_postfix(struct parser *parser);

/* After "(type)". */
const struct node *parse_compound_literal(struct parser *parser, const struct type *type);

/* parse_type.c */
bool parser_sees_type(struct parser *parser, const struct token *token);
const struct type *parse_specifiers(struct parser *parser);
const struct type *parse_pointers(struct parser *parser, const struct type *type);
const struct type *parse_type_name(struct parser *parser);

/* The type of a field, or of its elements. */
const struct type *parse_field_type(struct parser *parser, const struct trace_field *field,
				    bool needs_members);

/* parse_statement.c: after "({", up to and with the "}". */
const struct node *parse_statement_expression(struct parser *parser);
