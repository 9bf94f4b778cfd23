/* The blank-separated fields of a line of kallsyms, /proc/modules or a perf map. */
#pragma once

#include "base/common.h"

static inline bool text_is_blank(uint8_t byte)
{
	return byte == ' ' || byte == '\t';
}

/* Without the blanks at both ends. */
static inline struct bytes text_trim(struct bytes text)
{
	while (text.size && text_is_blank(text.data[0]))
		text = bytes_of(text.data + 1, text.size - 1);
	while (text.size && text_is_blank(text.data[text.size - 1]))
		text.size--;
	return text;
}

static inline struct bytes text_without_byte_order_mark(struct bytes text)
{
	return bytes_start_with(text, "\xef\xbb\xbf") ? bytes_of(text.data + 3, text.size - 3)
						      : text;
}

/* Takes the first field off `line`. Empty if there is none. */
static inline struct bytes text_take_field(struct bytes *line)
{
	struct bytes rest = text_trim(*line);
	size_t size = 0;

	while (size < rest.size && !text_is_blank(rest.data[size]))
		size++;
	*line = bytes_of(rest.data + size, rest.size - size);
	return bytes_of(rest.data, size);
}

/* Takes a hexadecimal field, with or without 0x. */
static inline bool text_take_hex(struct bytes *line, uint64_t *value)
{
	struct bytes field = text_take_field(line);
	bool has_prefix = field.size > 2 && field.data[0] == '0' && (field.data[1] | 0x20) == 'x';

	*value = 0;
	for (size_t i = has_prefix ? 2 : 0; i < field.size; i++) {
		unsigned digit = field.data[i] - (unsigned)'0';
		unsigned letter = (field.data[i] | 0x20u) - 'a';

		if ((digit > 9 && letter > 5) || *value >> 60)
			return false;
		*value = *value << 4 | (digit <= 9 ? digit : letter + 10);
	}
	return field.size;
}
