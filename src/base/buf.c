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
	memset(buf_extend(buf, count), byte, count);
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

void buf_put_hex_bytes(struct buf *buf, struct bytes bytes)
{
	for (size_t i = 0; i < bytes.size; i++)
		buf_put_hex_padded(buf, bytes.data[i], 2, '0');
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

void buf_put_uleb128(struct buf *buf, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buf_putc(buf, (char)(value | 0x80));
	buf_putc(buf, (char)value);
}
