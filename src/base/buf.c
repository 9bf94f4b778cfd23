#include "base/buf.h"

#include <endian.h>
#include <stdio.h>

#include "base/alloc.h"

void buf_free(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){0};
}

void buf_grow(struct buf *buf, size_t more)
{
	buf->capacity = MAX(buf->size + more + 1, MAX(buf->capacity * 2, 128));
	buf->data = xreallocarray(buf->data, buf->capacity, 1);
}

void buf_fill(struct buf *buf, char byte, size_t count)
{
	memset(buf_reserve(buf, count), byte, count);
	buf->size += count;
}

void buf_vprintf(struct buf *buf, const char *format, va_list args)
{
	va_list again;
	char *end = buf_reserve(buf, 64);
	size_t room = buf->capacity - buf->size;

	va_copy(again, args);
	int length = vsnprintf(end, room, format, args);

	if (length > 0 && (size_t)length >= room)
		vsnprintf(buf_reserve(buf, (size_t)length), (size_t)length + 1, format, again);
	va_end(again);
	buf->size += (size_t)MAX(length, 0);
}

void buf_printf(struct buf *buf, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buf_vprintf(buf, format, args);
	va_end(args);
}

/*
 * Numbers are made eight digits at a time in one register, first digit in the low byte, and stored
 * whole. What a store writes beyond the number is overwritten by whatever comes next.
 */
#define EIGHT_DIGITS 100000000
#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

static inline uint64_t decimal_digits(uint32_t value)
{
	uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
	uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
	uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;

	return tens | (twos - 10 * tens) << 8;
}

static inline uint64_t hex_digits(uint32_t value)
{
	uint64_t spread = (value | (uint64_t)value << 16) & 0x0000ffff0000ffff;

	spread = (spread | spread << 8) & 0x00ff00ff00ff00ff;
	return __builtin_bswap64((spread | spread << 4) & EACH_BYTE(0x0f));
}

static inline void store_text(char *at, uint64_t text)
{
	text = htole64(text);
	memcpy(at, &text, sizeof(text));
}

static inline uint64_t hex_text(uint64_t digits)
{
	uint64_t letters = (digits + EACH_BYTE(6)) >> 4 & EACH_BYTE(1);

	return digits + EACH_BYTE('0') + letters * ('a' - '9' - 1);
}

static inline size_t significant_digits(uint64_t digits)
{
	return 8 - (size_t)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
}

/* Puts the padding, and returns where the `count` digits go. */
static inline char *claim_number(struct buf *buf, size_t count, size_t width, char fill)
{
	enum { USUAL_PADDING = 16, MOST_DIGITS = 24 };
	size_t padding = width > count ? width - count : 0;
	char *start = buf_reserve(buf, padding + USUAL_PADDING + MOST_DIGITS);

	buf->size += padding + count;
	if (LIKELY(padding <= USUAL_PADDING))
		memset(start, fill, USUAL_PADDING);
	else
		memset(start, fill, padding);
	return start + padding;
}

static void put_long_decimal(struct buf *buf, uint64_t value, size_t width, char fill)
{
	buf_put_dec_padded(buf, value / EIGHT_DIGITS, width > 8 ? width - 8 : 0, fill);
	buf_put_dec_padded(buf, value % EIGHT_DIGITS, 8, '0');
}

void buf_put_dec_padded(struct buf *buf, uint64_t value, size_t width, char fill)
{
	if (value < 10 && width <= 1) {
		buf_putc(buf, (char)('0' + value));
		return;
	}
	if (UNLIKELY(value >= EIGHT_DIGITS)) {
		put_long_decimal(buf, value, width, fill);
		return;
	}
	uint64_t digits = decimal_digits((uint32_t)value);
	size_t count = significant_digits(digits);

	store_text(claim_number(buf, count, width, fill),
		   (digits + EACH_BYTE('0')) >> 8 * (8 - count));
}

void buf_put_hex_padded(struct buf *buf, uint64_t value, size_t width, char fill)
{
	uint32_t high = (uint32_t)(value >> 32);
	uint64_t digits = hex_digits(high ? high : (uint32_t)value);
	size_t count = significant_digits(digits);
	char *at = claim_number(buf, high ? count + 8 : count, width, fill);

	store_text(at, hex_text(digits) >> 8 * (8 - count));
	if (high)
		store_text(at + count, hex_text(hex_digits((uint32_t)value)));
}

void buf_put_hex_bytes(struct buf *buf, struct bytes bytes)
{
	for (size_t i = 0; i < bytes.size; i++)
		buf_put_hex_padded(buf, bytes.data[i], 2, '0');
}

void buf_put_signed(struct buf *buf, int64_t value)
{
	if (value < 0)
		buf_putc(buf, '-');
	buf_put_dec(buf, value < 0 ? -(uint64_t)value : (uint64_t)value);
}

void buf_align_right(struct buf *buf, size_t start, size_t width)
{
	size_t length = buf->size - start;

	if (length >= width)
		return;
	buf_reserve(buf, width - length);
	memmove(buf->data + start + width - length, buf->data + start, length);
	memset(buf->data + start, ' ', width - length);
	buf->size = start + width;
}

void buf_align_left(struct buf *buf, size_t start, size_t width)
{
	if (buf->size - start < width)
		buf_fill(buf, ' ', width - (buf->size - start));
}

void buf_put_uint(struct buf *buf, uint64_t value, size_t size, bool big_endian)
{
	char *at = buf_reserve(buf, size);

	for (size_t i = 0; i < size; i++, value >>= 8)
		at[big_endian ? size - 1 - i : i] = (char)value;
	buf->size += size;
}

void buf_put_uleb128(struct buf *buf, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buf_putc(buf, (char)(value | 0x80));
	buf_putc(buf, (char)value);
}
