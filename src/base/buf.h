/* A growable byte buffer with fast number formatting. All zeroes is empty. */
#pragma once

#include <endian.h>
#include <stdarg.h>

#include "base/digits.h"

struct buf {
	char *data;
	size_t size;
	size_t capacity;
};

void buf_free(struct buf *buf);
#define SCOPED_BUF SCOPED(buf_free) struct buf

void buf_grow(struct buf *buf, size_t more) __attribute__((cold));

/* Room for `more` bytes at the end. The caller adds to `size` what it wrote. */
static inline char *buf_reserve(struct buf *buf, size_t more)
{
	if (UNLIKELY(more >= buf->capacity - buf->size))
		buf_grow(buf, more);
	return buf->data + buf->size;
}

static inline void buf_end_at(struct buf *buf, const char *end)
{
	buf->size = (size_t)(end - buf->data);
}

/* Adds `size` bytes for the caller to write. */
static inline char *buf_extend(struct buf *buf, size_t size)
{
	char *at = buf_reserve(buf, size);

	buf->size += size;
	return at;
}

static inline void buf_put(struct buf *buf, const void *data, size_t size)
{
	if (size)
		memcpy(buf_extend(buf, size), data, size);
}

static inline void buf_put_bytes(struct buf *buf, struct bytes bytes)
{
	buf_put(buf, bytes.data, bytes.size);
}

static inline void buf_puts(struct buf *buf, const char *string)
{
	buf_put(buf, string, strlen(string));
}

static inline void buf_putc(struct buf *buf, char byte)
{
	*buf_extend(buf, 1) = byte;
}

enum { BUF_SLACK = 32 };

/* Copies without a call, if both sides have BUF_SLACK bytes to spare. Returns the copy's end. */
static inline char *copy_with_slack(char *to, struct bytes text)
{
	memcpy(to, text.data, BUF_SLACK);
	for (size_t done = BUF_SLACK; UNLIKELY(done < text.size); done += BUF_SLACK)
		memcpy(to + done, text.data + done, BUF_SLACK);
	return to + text.size;
}

static inline void buf_put_slack(struct buf *buf, struct bytes text)
{
	buf_end_at(buf, copy_with_slack(buf_reserve(buf, text.size + BUF_SLACK), text));
}

static inline struct bytes buf_bytes(const struct buf *buf)
{
	return bytes_of(buf->data, buf->size);
}

/* The contents with a NUL after them, valid until the next change. */
static inline char *buf_string(struct buf *buf)
{
	*buf_reserve(buf, 1) = '\0';
	return buf->data;
}

void buf_fill(struct buf *buf, char byte, size_t count);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(struct buf *buf, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* Numbers, filled on the left with `fill` to at least `width` columns. */
static inline void buf_put_dec_padded(struct buf *buf, uint64_t value, size_t width, char fill)
{
	buf_end_at(buf,
		   digits_dec_padded(buf_reserve(buf, width + DIGITS_ROOM), value, width, fill));
}

static inline void buf_put_hex_padded(struct buf *buf, uint64_t value, size_t width, char fill)
{
	buf_end_at(buf,
		   digits_hex_padded(buf_reserve(buf, width + DIGITS_ROOM), value, width, fill));
}

static inline void buf_put_dec(struct buf *buf, uint64_t value)
{
	buf_end_at(buf, digits_dec(buf_reserve(buf, DIGITS_ROOM), value));
}

static inline void buf_put_hex(struct buf *buf, uint64_t value)
{
	buf_end_at(buf, digits_hex(buf_reserve(buf, DIGITS_ROOM), value));
}

static inline void buf_put_0x(struct buf *buf, uint64_t value)
{
	buf_puts(buf, "0x");
	buf_put_hex(buf, value);
}

static inline void buf_put_signed(struct buf *buf, int64_t value)
{
	buf_end_at(buf, digits_signed(buf_reserve(buf, 1 + DIGITS_ROOM), value));
}

/* Two digits a byte. */
void buf_put_hex_bytes(struct buf *buf, struct bytes bytes);

/* Adds spaces before, or after, what was put since `start`, to make it `width` bytes. */
void buf_align_right(struct buf *buf, size_t start, size_t width);
void buf_align_left(struct buf *buf, size_t start, size_t width);

/* A binary integer of `size` bytes, 8 at most: the inverse of cursor_uint(). */
static inline void buf_put_uint(struct buf *buf, uint64_t value, size_t size, bool big_endian)
{
	uint64_t word = big_endian ? htobe64(value) : htole64(value);

	buf_put(buf, (const char *)&word + (big_endian ? sizeof(word) - size : 0), size);
}

void buf_put_uleb128(struct buf *buf, uint64_t value);
