#include "output/export/protobuf.h"

#include "base/escape.h"

enum wire_type { WIRE_NUMBER = 0, WIRE_BYTES = 2 };

void protobuf_number(struct buf *out, unsigned field, uint64_t value)
{
	buf_put_uleb128(out, field << 3 | WIRE_NUMBER);
	buf_put_uleb128(out, value);
}

void protobuf_bytes(struct buf *out, unsigned field, struct bytes bytes)
{
	size_t start = protobuf_open(out, field);

	buf_put_bytes(out, bytes);
	protobuf_close(out, start);
}

void protobuf_string(struct buf *out, unsigned field, const char *text)
{
	if (!text)
		return;
	size_t start = protobuf_open(out, field);

	escape_text(out, bytes_of_string(text));
	protobuf_close(out, start);
}

/* Leaves one byte for the length, which is mostly enough. */
size_t protobuf_open(struct buf *out, unsigned field)
{
	buf_put_uleb128(out, field << 3 | WIRE_BYTES);
	buf_putc(out, 0);
	return out->size;
}

void protobuf_close(struct buf *out, size_t start)
{
	size_t length = out->size - start, more = 0;

	for (size_t rest = length >> 7; rest; rest >>= 7)
		more++;
	if (more) {
		buf_fill(out, 0, more);
		memmove(out->data + start + more, out->data + start, length);
	}
	for (size_t i = 0; i <= more; i++)
		out->data[start - 1 + i] = (char)((length >> 7 * i & 0x7f) | (i < more ? 0x80 : 0));
}
