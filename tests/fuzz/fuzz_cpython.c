/* The input as each of CPython's line tables, and as each kind of its strings. */
#include <stdlib.h>

#include "base/cursor.h"
#include "language/cpython/decode.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor in = cursor_over(bytes_of(data, size), false);
	struct cpython_lines lines = {.first_line = (int32_t)cursor_u32(&in), .is_cut = size % 2};
	int32_t instruction = (int32_t)cursor_u32(&in);
	SCOPED_BUF text = {0};

	lines.table = cursor_rest(&in);
	for (lines.minor = 9; lines.minor <= 11; lines.minor++)
		if (cpython_line_of(&lines, instruction) > INT32_MAX)
			abort();
	for (unsigned kind = 0; kind < 8; kind++)
		cpython_decode_str(&text, lines.table, kind);
	if (strlen(buf_string(&text)) != text.size)
		abort();
	return 0;
}
