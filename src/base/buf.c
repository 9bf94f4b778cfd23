#include "base/buf.h"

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

/* Claims room for `digits` within `width` and returns its end; digits are written backwards. */
static inline char *claim_number(struct buf *buf, size_t digits, size_t width, char fill)
{
	enum {
		USUAL_WIDTH = 24
	};
	size_t size = MAX(digits, width);
	char *start = buf_reserve(buf, MAX(size, USUAL_WIDTH));

	/* A fixed size compiles to two stores. */
	if (LIKELY(size <= USUAL_WIDTH))
		memset(start, fill, USUAL_WIDTH);
	else
		memset(start, fill, size);
	buf->size += size;
	return start + size;
}

static inline size_t decimal_digits(uint64_t value)
{
	static const uint64_t powers[] = {
		0,
		10,
		100,
		1000,
		10000,
		100000,
		1000000,
		10000000,
		100000000,
		1000000000,
		10000000000,
		100000000000,
		1000000000000,
		10000000000000,
		100000000000000,
		1000000000000000,
		10000000000000000,
		100000000000000000,
		1000000000000000000,
		10000000000000000000U,
	};
	/* 1233 / 4096 is just below log10(2). */
	size_t guess = (size_t)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;

	return guess + (value >= powers[guess]);
}

void buf_put_dec_padded(struct buf *buf, uint64_t value, size_t width, char fill)
{
	static const char pairs[] = "00010203040506070809101112131415161718192021222324"
				    "25262728293031323334353637383940414243444546474849"
				    "50515253545556575859606162636465666768697071727374"
				    "75767778798081828384858687888990919293949596979899";
	char *at = claim_number(buf, decimal_digits(value), width, fill);

	for (; value >= 100; value /= 100)
		memcpy(at -= 2, pairs + value % 100 * 2, 2);
	if (value >= 10)
		memcpy(at - 2, pairs + value * 2, 2);
	else
		at[-1] = (char)('0' + value);
}

void buf_put_hex_padded(struct buf *buf, uint64_t value, size_t width, char fill)
{
	size_t digits = (size_t)(67 - __builtin_clzll(value | 1)) / 4;
	char *at = claim_number(buf, digits, width, fill);

	for (; digits; digits--, value >>= 4)
		*--at = "0123456789abcdef"[value & 15];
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
