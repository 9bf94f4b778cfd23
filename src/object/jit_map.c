#include "object/jit_map.h"

#include "base/cursor.h"
#include "object/text_fields.h"

size_t jit_parse_perf_map(struct bytes file, size_t position, jit_symbol_fn *report, void *context)
{
	const uint8_t *last = position < file.size
				      ? memrchr(file.data + position, '\n', file.size - position)
				      : NULL;

	if (!last)
		return position;
	size_t end = (size_t)(last + 1 - file.data);
	struct cursor lines = cursor_within(file, position, end - position, false);

	for (struct bytes line; cursor_line(&lines, &line);) {
		struct jit_symbol symbol = {0};

		line = text_without_byte_order_mark(line);
		if (!text_take_hex(&line, &symbol.start) || !text_take_hex(&line, &symbol.size))
			continue;
		symbol.name = text_trim(line);
		if (symbol.size && symbol.name.size)
			report(context, &symbol);
	}
	return end;
}
