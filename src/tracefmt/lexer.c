#include "tracefmt/lexer.h"

#include <ctype.h>

static bool is_name_byte(uint8_t byte)
{
	return isalnum(byte) || byte == '_';
}

static size_t punctuator_size(const uint8_t *at, size_t left)
{
	if (left < 2)
		return 1;
	if (at[0] == at[1] && (at[0] == '<' || at[0] == '>'))
		return left > 2 && at[2] == '=' ? 3 : 2;
	if (at[0] == at[1] && (at[0] == '&' || at[0] == '|'))
		return 2;
	if (at[1] == '=' && at[0] && strchr("<>=!+-*/%&|^", at[0]))
		return 2;
	return at[0] == '-' && at[1] == '>' ? 2 : 1;
}

static struct token token_at(const uint8_t *at, size_t left)
{
	size_t size = 1;

	if (is_name_byte(*at)) {
		while (size < left && is_name_byte(at[size]))
			size++;
		return (struct token){isdigit(*at) ? TOKEN_NUMBER : TOKEN_NAME, {at, size}};
	}
	if (*at != '"' && *at != '\'')
		return (struct token){TOKEN_PUNCTUATOR, {at, punctuator_size(at, left)}};
	while (size < left && at[size] != *at)
		size += at[size] == '\\' ? 2 : 1;
	if (size >= left)
		return (struct token){TOKEN_UNCLOSED, {at, left}};
	return (struct token){*at == '"' ? TOKEN_STRING : TOKEN_CHARACTER, {at, size + 1}};
}

void lexer_split(struct bytes text, token_list *tokens)
{
	tokens->count = 0;
	for (size_t at = 0; at < text.size;) {
		if (isspace(text.data[at]) || !text.data[at]) {
			at++;
			continue;
		}
		vec_push(tokens, token_at(text.data + at, text.size - at));
		at += vec_last(tokens)->text.size;
	}
	vec_push(tokens, (struct token){TOKEN_END, bytes_of_string("")});
}

/* Reads at most `limit` digits. False if the number does not fit. */
static bool read_digits(const uint8_t **at, const uint8_t *end, unsigned base, size_t limit,
			uint64_t *value)
{
	for (*value = 0; *at < end && limit && isxdigit(**at); ++*at, limit--) {
		unsigned digit = isdigit(**at) ? **at - '0' : (**at | 0x20) - 'a' + 10;

		if (digit >= base)
			break;
		if (__builtin_mul_overflow(*value, base, value) ||
		    __builtin_add_overflow(*value, digit, value))
			return false;
	}
	return true;
}

static char read_escape(const uint8_t **at, const uint8_t *end)
{
	static const char letters[] = "abefnrtv", meanings[] = "\a\b\033\f\n\r\t\v";
	uint64_t value;

	if (**at >= '0' && **at <= '7') {
		read_digits(at, end, 8, 3, &value);
		return (char)value;
	}

	char letter = (char)*(*at)++;
	const char *known = strchr(letters, letter);

	if (letter == 'x') {
		read_digits(at, end, 16, 2, &value);
		return (char)value;
	}
	return known ? meanings[known - letters] : letter;
}

void token_unquote(const struct token *token, struct buf *out)
{
	const uint8_t *at = token->text.data + 1, *end = token->text.data + token->text.size - 1;

	while (at < end) {
		char byte = (char)*at++;

		buf_putc(out, byte == '\\' ? read_escape(&at, end) : byte);
	}
}

bool token_number(const struct token *token, struct number_literal *number)
{
	const uint8_t *at = token->text.data, *end = at + token->text.size;
	unsigned base = *at == '0' ? 8 : 10;

	if (base == 8 && token->text.size > 2 && strchr("xXbB", at[1])) {
		base = tolower(at[1]) == 'x' ? 16 : 2;
		at += 2;
	}
	*number = (struct number_literal){.is_decimal = base == 10};
	if (!read_digits(&at, end, base, SIZE_MAX, &number->value))
		return false;
	for (; at < end; at++) {
		if (tolower(*at) == 'u')
			number->is_unsigned = true;
		else if (tolower(*at) == 'l')
			number->longs++;
		else
			return false;
	}
	return true;
}

int token_bracket(const struct token *token)
{
	if (token->kind != TOKEN_PUNCTUATOR)
		return 0;
	return strchr("([{", *token->text.data) ? 1 : strchr(")]}", *token->text.data) ? -1 : 0;
}
