/* The tokens of C, after its preprocessor. */
#pragma once

#include "base/buf.h"
#include "base/vec.h"

enum token_kind {
	TOKEN_END,
	TOKEN_NAME,
	TOKEN_NUMBER,
	TOKEN_CHARACTER,
	TOKEN_STRING,
	TOKEN_PUNCTUATOR, /* or any other byte */
	TOKEN_UNCLOSED,   /* a quote and the rest of the text */
};

struct token {
	enum token_kind kind;
	struct bytes text; /* with its quotes */
};

typedef VEC(struct token) token_list;

/* Replaces `tokens` by those of `text`. The last one is TOKEN_END. */
void lexer_split(struct bytes text, token_list *tokens);

/* Appends the bytes that a string or a character stands for. */
void token_unquote(const struct token *token, struct buf *out);

struct number_literal {
	uint64_t value;
	bool is_decimal, is_unsigned;
	unsigned longs; /* how many L it has */
};

bool token_number(const struct token *token, struct number_literal *number);

static inline bool token_is(const struct token *token, const char *text)
{
	return bytes_equal(token->text, bytes_of_string(text));
}

/* 1 for an opening bracket of any kind, -1 for a closing one, else 0. */
int token_bracket(const struct token *token);
