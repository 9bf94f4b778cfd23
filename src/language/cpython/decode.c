#include "language/cpython/decode.h"

#include "base/cursor.h"
#include "language/unicode.h"

enum { CODE_UNIT = 2, NO_LINE = 0 };

void cpython_decode_str(struct buf *out, struct bytes characters, unsigned kind)
{
	struct cursor in = cursor_over(characters, host_is_big_endian());

	while ((kind == 1 || kind == 2 || kind == 4) && cursor_left(&in) >= kind) {
		uint32_t point = (uint32_t)cursor_uint(&in, kind);

		/* Python keeps each byte of a file's name that is no UTF-8 as one of these. */
		if (point >= 0xdc80 && point <= 0xdcff)
			buf_putc(out, (char)(point & 0xff));
		else
			put_character(out, point);
	}
}

/* 3.9: pairs of how far to the next line's first instruction, and how far to that line. */
static int64_t line_in_lnotab(struct cursor in, int64_t line, int64_t offset, bool is_cut)
{
	while (cursor_left(&in) >= 2) {
		offset -= cursor_u8(&in);
		if (offset < 0)
			return line;
		line += (int8_t)cursor_u8(&in);
	}
	return is_cut ? NO_LINE : line;
}

/* 3.10: pairs of the size of a range, and how far to its line. */
static int64_t line_in_ranges(struct cursor in, int64_t line, int64_t offset)
{
	while (cursor_left(&in) >= 2) {
		offset -= cursor_u8(&in);
		int8_t step = (int8_t)cursor_u8(&in);

		line += step == INT8_MIN ? 0 : step;
		if (offset < 0)
			return step == INT8_MIN ? NO_LINE : line;
	}
	return NO_LINE;
}

/* Six bits a byte, the lowest first. The sign is in the lowest bit of all. */
static int64_t take_signed_varint(struct cursor *in)
{
	uint64_t value = 0;
	uint8_t byte = 0x40;

	for (unsigned shift = 0; byte & 0x40 && shift < 36; shift += 6) {
		byte = cursor_u8(in);
		value |= (uint64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* From 3.11: entries of up to eight code units. Only the first byte of each has its top bit set. */
static int64_t line_in_locations(struct cursor in, int64_t line, int64_t offset)
{
	enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14, NO_LOCATION = 15 };

	while (cursor_left(&in)) {
		int byte = cursor_u8(&in), form = byte >> 3 & 15;

		if (!(byte & 0x80))
			continue;
		if (form == NO_COLUMNS || form == LONG_FORM)
			line += take_signed_varint(&in);
		else if (form > SAME_LINE && form < NO_COLUMNS)
			line += form - SAME_LINE;
		offset -= (int64_t)((byte & 7) + 1) * CODE_UNIT;
		if (offset < 0)
			return form == NO_LOCATION || in.failed ? NO_LINE : line;
	}
	return NO_LINE;
}

uint32_t cpython_line_of(const struct cpython_lines *lines, int32_t instruction)
{
	struct cursor in = cursor_over(lines->table, false);
	int64_t line = lines->first_line;

	/* One that has not begun is at its `def`. */
	if (instruction >= 0 && lines->minor == 9)
		line = line_in_lnotab(in, line, instruction, lines->is_cut);
	else if (instruction >= 0 && lines->minor == 10)
		line = line_in_ranges(in, line, (int64_t)instruction * CODE_UNIT);
	else if (instruction >= 0)
		line = line_in_locations(in, line, instruction);
	return line > 0 && line <= INT32_MAX ? (uint32_t)line : NO_LINE;
}
