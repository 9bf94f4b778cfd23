/* A growable byte buffer with fast number formatting. All zeroes is empty. */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "base/common.h"

struct buf {
	char *data;
	size_t size;
	size_t capacity;
};

void buf_free(struct buf *buf);
#define SCOPED_BUF SCOPED(buf_free) struct buf

void buf_grow(struct buf *buf, size_t more);

/* Room for `more` bytes at the end. The caller adds to `size` what it wrote. */
static inline char *buf_reserve(struct buf *buf, size_t more)
{
	if (UNLIKELY(more >= buf->capacity - buf->size))
		buf_grow(buf, more);
	return buf->data + buf->size;
}

static inline void buf_put(struct buf *buf, const void *data, size_t size)
{
	if (size) {
		memcpy(buf_reserve(buf, size), data, size);
		buf->size += size;
	}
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
	*buf_reserve(buf, 1) = byte;
	buf->size++;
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
void buf_put_dec_padded(struct buf *buf, uint64_t value, size_t width, char fill);
void buf_put_hex_padded(struct buf *buf, uint64_t value, size_t width, char fill);
void buf_put_signed(struct buf *buf, int64_t value);

static inline void buf_put_dec(struct buf *buf, uint64_t value)
{
	buf_put_dec_padded(buf, value, 0, ' ');
}

static inline void buf_put_hex(struct buf *buf, uint64_t value)
{
	buf_put_hex_padded(buf, value, 0, ' ');
}

/* Two digits a byte. */
void buf_put_hex_bytes(struct buf *buf, struct bytes bytes);

/* Adds spaces before, or after, what was put since `start`, to make it `width` bytes. */
void buf_align_right(struct buf *buf, size_t start, size_t width);
void buf_align_left(struct buf *buf, size_t start, size_t width);

/* A binary integer of `size` bytes: the inverse of cursor_uint(). */
void buf_put_uint(struct buf *buf, uint64_t value, size_t size, bool big_endian);
void buf_put_uleb128(struct buf *buf, uint64_t value);
