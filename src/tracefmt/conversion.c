#include "tracefmt/conversion.h"

#include <ctype.h>

#include "tracefmt/pointer_text.h"

enum { MAX_WIDTH = 8192 }; /* the kernel has no room for a longer line */

static int peek(const struct cursor *cursor)
{
	return cursor_left(cursor) ? *cursor->at : '\0';
}

static bool take(struct cursor *cursor, char byte)
{
	if (peek(cursor) != byte)
		return false;
	cursor_skip(cursor, 1);
	return true;
}

static int take_number(struct cursor *cursor)
{
	int number = isdigit(peek(cursor)) ? 0 : NOT_GIVEN;

	while (isdigit(peek(cursor))) {
		number = 10 * number + cursor_u8(cursor) - '0';
		number = MIN(number, MAX_WIDTH);
	}
	return number;
}

static void take_flags(struct cursor *cursor, struct conversion *conversion)
{
	for (;;) {
		if (take(cursor, '-'))
			conversion->left = true;
		else if (take(cursor, '+'))
			conversion->plus = true;
		else if (take(cursor, ' '))
			conversion->space = true;
		else if (take(cursor, '#'))
			conversion->alternate = true;
		else if (take(cursor, '0'))
			conversion->zero = true;
		else
			return;
	}
}

static unsigned take_size(struct cursor *cursor, unsigned word_size)
{
	if (take(cursor, 'h'))
		return take(cursor, 'h') ? 1 : 2;
	if (take(cursor, 'l'))
		return take(cursor, 'l') ? 8 : word_size;
	if (take(cursor, 'L'))
		return 8;
	return take(cursor, 'z') || take(cursor, 'Z') || take(cursor, 't') ? word_size : 4;
}

static void take_conversion(struct cursor *cursor, unsigned word_size,
			    struct conversion *conversion)
{
	*conversion = (struct conversion){.precision = NOT_GIVEN};
	take_flags(cursor, conversion);
	conversion->takes_width = take(cursor, '*');
	conversion->width = take_number(cursor);
	if (take(cursor, '.')) {
		conversion->takes_precision = take(cursor, '*');
		conversion->precision = take_number(cursor);
	}
	conversion->size = (uint8_t)take_size(cursor, word_size);
	conversion->letter = (char)cursor_u8(cursor);
	if (conversion->letter != 'p')
		return;
	conversion->size = (uint8_t)word_size;
	for (size_t i = 0; isalnum(peek(cursor)); i++) {
		char letter = (char)cursor_u8(cursor);

		if (i < sizeof(conversion->extension) - 1)
			conversion->extension[i] = letter;
	}
}

bool conversion_next(struct bytes *format, unsigned word_size, struct buf *literal,
		     struct conversion *conversion)
{
	struct cursor cursor = cursor_over(*format, false);

	while (peek(&cursor)) {
		if (!take(&cursor, '%')) {
			buf_putc(literal, (char)cursor_u8(&cursor));
			continue;
		}
		take_conversion(&cursor, word_size, conversion);
		if (conversion->letter != '%') {
			*format = bytes_of(cursor.at, cursor_left(&cursor));
			/* The kernel stops at a conversion that it does not know. */
			return conversion->letter && strchr("diuoxXcsp", conversion->letter);
		}
		buf_putc(literal, '%');
	}
	return false;
}

void conversion_set_width(struct conversion *conversion, int32_t width)
{
	conversion->left |= width < 0;
	conversion->width = (int)MIN(llabs(width), MAX_WIDTH);
}

void conversion_set_precision(struct conversion *conversion, int32_t precision)
{
	conversion->precision = MIN(MAX(precision, 0), INT16_MAX);
}

static void put_digits(char letter, uint64_t number, struct buf *out)
{
	size_t start = out->size;

	if (letter == 'o')
		buf_printf(out, "%llo", (unsigned long long)number);
	else if (tolower(letter) == 'x')
		buf_put_hex(out, number);
	else
		buf_put_dec(out, number);
	for (size_t i = start; letter == 'X' && i < out->size; i++)
		out->data[i] = (char)toupper(out->data[i]);
}

/* Unlike C, the kernel prints 0 with "%.0d" and "%#x", and heeds "0" beside a precision. */
static void print_integer(const struct conversion *conversion, uint64_t number, struct buf *out)
{
	bool is_signed = conversion_is_signed(conversion);
	size_t start = out->size;

	number = wrap_bits(number, 8 * conversion->size, is_signed);
	if (is_signed && (int64_t)number < 0) {
		buf_putc(out, '-');
		number = -number;
	} else if (is_signed && (conversion->plus || conversion->space)) {
		buf_putc(out, conversion->plus ? '+' : ' ');
	} else if (conversion->alternate && tolower(conversion->letter) == 'x') {
		buf_puts(out, conversion->letter == 'x' ? "0x" : "0X");
	} else if (conversion->alternate && conversion->letter == 'o' && number) {
		buf_putc(out, '0');
	}

	size_t digits = out->size;
	int fewest = MAX(conversion->precision, 0);

	if (conversion->zero && !conversion->left)
		fewest = MAX(fewest, conversion->width - (int)(digits - start));
	put_digits(conversion->letter, number, out);

	size_t zeroes = (size_t)MAX(fewest - (int)(out->size - digits), 0);

	buf_align_right(out, digits, (size_t)fewest);
	memset(out->data + digits, '0', zeroes);
}

static bool print_string(struct run *run, const struct conversion *conversion, struct value pointer,
			 struct buf *out)
{
	struct bytes text = bytes_of_string("(null)");

	if (value_truth(pointer) != TRUTH_NO && !run_string(run, pointer, &text))
		return false;
	if (conversion->precision != NOT_GIVEN)
		text.size = MIN(text.size, (size_t)conversion->precision);
	buf_put_bytes(out, text);
	return true;
}

void conversion_print_unknown(struct run *run, struct value value, struct buf *out)
{
	run->unknowns++;
	if (value.kind == VALUE_RELATIVE || value.kind == VALUE_PAGE) {
		bool is_below = (int64_t)value.bits < 0;

		buf_puts(out, intern_string(&run->kernel->names, value.name));
		if (value.bits) {
			buf_puts(out, is_below ? "-0x" : "+0x");
			buf_put_hex(out, is_below ? -value.bits : value.bits);
			/* One word, so that a message still splits at its spaces. */
			buf_puts(out, value.kind == VALUE_PAGE ? "*sizeof(struct_page)" : "");
		}
	} else if (value.kind == VALUE_NUMBER) {
		buf_puts(out, "?@0x");
		buf_put_hex(out, value.bits);
	} else {
		buf_putc(out, '?');
	}
}

void conversion_print(struct run *run, const struct conversion *conversion, struct value value,
		      struct buf *out)
{
	size_t start = out->size, width = (size_t)MAX(conversion->width, 0);
	bool is_known = true;

	if (conversion->letter == 's') {
		is_known = print_string(run, conversion, value, out);
	} else if (conversion->letter == 'p' && !pointer_is_plain(conversion, value)) {
		is_known = pointer_print(run, conversion, value, out);
		if (pointer_width_is_a_count(conversion))
			width = 0;
	} else if (value.kind != VALUE_NUMBER) {
		is_known = false;
	} else if (conversion->letter == 'p') {
		struct conversion plain = *conversion;

		/* An address without an extension: all its digits, unless a width is given. */
		plain.letter = 'x';
		plain.zero |= plain.width == NOT_GIVEN;
		plain.width = plain.width == NOT_GIVEN ? 2 * plain.size : plain.width;
		print_integer(&plain, value.bits, out);
	} else if (conversion->letter == 'c') {
		buf_putc(out, (char)value.bits);
	} else {
		print_integer(conversion, value.bits, out);
	}
	if (!is_known) {
		out->size = start;
		conversion_print_unknown(run, value, out);
	}
	if (width && conversion->left)
		buf_align_left(out, start, width);
	else if (width)
		buf_align_right(out, start, width);
}
