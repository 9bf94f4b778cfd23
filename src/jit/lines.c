#include "jit/lines.h"

#include "base/cursor.h"
#include "base/intern.h"

enum { ENTRY_SIZE = 12 };

static int by_offset(const void *left, const void *right)
{
	const struct jit_line *a = left, *b = right;

	return a->offset != b->offset ? COMPARE(a->offset, b->offset) : COMPARE(a->order, b->order);
}

void jit_lines_put(struct buf *table, jit_line_list *lines)
{
	SCOPED_BUF names = {0};
	struct intern files = {0};
	VEC(size_t) name_starts = {0};

	vec_sort(lines, by_offset);
	buf_put_uint(table, lines->count, 4, false);
	vec_each(line, lines) {
		uint32_t file = intern_add_string(&files, line->file);

		if (file == name_starts.count) {
			vec_push(&name_starts, names.size);
			buf_put(&names, line->file, strlen(line->file) + 1);
		}
		buf_put_uint(table, line->offset, 4, false);
		buf_put_uint(table, line->number, 4, false);
		buf_put_uint(table, name_starts.items[file], 4, false);
	}
	buf_put_bytes(table, buf_bytes(&names));
	intern_free(&files);
	vec_free(&name_starts);
}

bool jit_lines_find(struct bytes table, uint64_t offset, struct jit_line *line)
{
	struct cursor in = cursor_over(table, false);
	struct bytes entries = cursor_array(&in, cursor_u32(&in), ENTRY_SIZE);
	size_t low = COUNT_LEADING(i, entries.size / ENTRY_SIZE,
				   load_u32(entries.data + i * ENTRY_SIZE, false) <= offset);

	if (!low)
		return false;
	const uint8_t *entry = entries.data + (low - 1) * ENTRY_SIZE;

	cursor_skip(&in, load_u32(entry + 8, false));
	*line = (struct jit_line){load_u32(entry, false), load_u32(entry + 4, false),
				  .file = cursor_string(&in)};
	return !in.failed && line->number;
}
