#include "base/cursor.h"

uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	unsigned bits = 0;
	uint8_t byte;

	do {
		byte = cursor_u8(cursor);
		if (bits < 64) {
			value |= (uint64_t)(byte & 0x7f) << bits;
			bits += 7;
		}
	} while (byte & 0x80);
	return is_signed ? (uint64_t)sign_extend(value, MIN(bits, 64)) : value;
}

const char *cursor_string(struct cursor *cursor)
{
	size_t length = strnlen((const char *)cursor->at, cursor_left(cursor));
	struct bytes string = cursor_bytes(cursor, length + 1);

	return string.size ? (const char *)string.data : "";
}

struct bytes cursor_padded_string(struct cursor *cursor, uint64_t size)
{
	struct bytes field = cursor_bytes(cursor, size);

	return bytes_of(field.data, strnlen((const char *)field.data, field.size));
}

bool cursor_line(struct cursor *cursor, struct bytes *line)
{
	if (!cursor_left(cursor))
		return false;
	const uint8_t *newline = memchr(cursor->at, '\n', cursor_left(cursor));

	*line = bytes_of(cursor->at, (size_t)((newline ? newline : cursor->end) - cursor->at));
	cursor->at = newline ? newline + 1 : cursor->end;
	if (line->size && line->data[line->size - 1] == '\r')
		line->size--;
	return true;
}
