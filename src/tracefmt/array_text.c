/* The kernel's helpers that turn a part of the record into text. Operands are as in the kernel. */
#include <ctype.h>

#include "tracefmt/helpers.h"
#include "tracefmt/pointer_text.h"

/* Operand `at` points to as many elements of `size` bytes as the next one, an int, says. */
static bool counted_bytes(struct run *run, const struct node *node, size_t at, uint64_t size,
			  struct bytes *bytes)
{
	struct value pointer = evaluate(run, node->operands[at]);
	uint64_t count;

	if (!evaluate_number(run, node->operands[at + 1], &count) ||
	    !run_memory(run, pointer, bytes))
		return false;
	count = (uint64_t)MAX((int32_t)count, 0);
	if (count * size > bytes->size)
		return false;
	bytes->size = count * size;
	return true;
}

static bool put_counted_hex(struct run *run, const struct node *node, char separator,
			    struct buf *out)
{
	struct bytes bytes;

	if (!counted_bytes(run, node, 0, 1, &bytes))
		return false;
	put_hex_bytes(out, bytes, separator);
	return true;
}

bool array_text_hex(struct run *run, const struct node *node, struct buf *out)
{
	return put_counted_hex(run, node, ' ', out);
}

bool array_text_hex_string(struct run *run, const struct node *node, struct buf *out)
{
	return put_counted_hex(run, node, '\0', out);
}

static void put_numbers(const struct run *run, struct bytes bytes, size_t size, struct buf *out)
{
	buf_putc(out, '{');
	for (size_t at = 0; at + size <= bytes.size; at += size) {
		buf_puts(out, at ? ",0x" : "0x");
		buf_put_hex(out, load_uint(bytes.data + at, size, run->kernel->target.big_endian));
	}
	buf_putc(out, '}');
}

bool array_text_numbers(struct run *run, const struct node *node, struct buf *out)
{
	struct bytes bytes;
	uint64_t size;

	if (!evaluate_number(run, node->operands[2], &size) || !is_integer_size(size) ||
	    !counted_bytes(run, node, 0, size, &bytes))
		return false;
	put_numbers(run, bytes, size, out);
	return true;
}

bool array_text_all_numbers(struct run *run, const struct node *node, struct buf *out)
{
	struct bytes bytes;
	uint64_t size;

	if (!evaluate_number(run, node->operands[1], &size) || !is_integer_size(size) ||
	    !run_memory(run, evaluate(run, node->operands[0]), &bytes))
		return false;
	put_numbers(run, bytes, size, out);
	return true;
}

bool array_text_bitmask(struct run *run, const struct node *node, struct buf *out)
{
	struct bytes words;

	return run_memory(run, evaluate(run, node->operands[0]), &words) &&
	       put_bitmap(run->kernel, words, 8 * words.size, out);
}

struct dump_style {
	uint64_t row_size, group_size, shows_ascii;
	bool big_endian;
};

static void put_dump_row(const struct dump_style *style, struct bytes row, struct buf *out)
{
	size_t start = out->size, group = style->group_size;

	if (!is_integer_size(group) || row.size % group)
		group = 1;
	for (size_t at = 0; at < row.size; at += group) {
		buf_puts(out, at ? " " : "");
		buf_put_hex_padded(out, load_uint(row.data + at, group, style->big_endian),
				   2 * group, '0');
	}
	if (style->shows_ascii)
		buf_align_left(out, start, 2 * style->row_size + style->row_size / group + 1);
	for (size_t i = 0; style->shows_ascii && i < row.size; i++)
		buf_putc(out, isprint(row.data[i]) ? (char)row.data[i] : '.');
	buf_putc(out, '\n');
}

bool array_text_hex_dump(struct run *run, const struct node *node, struct buf *out)
{
	enum { PREFIX_ADDRESS = 1, PREFIX_OFFSET = 2 };
	struct dump_style style = {.big_endian = run->kernel->target.big_endian};
	struct bytes prefix, bytes;
	uint64_t prefix_kind;

	if (node->operands[0]->kind != NODE_CONSTANT ||
	    node->operands[0]->value.kind != VALUE_IN_LITERALS ||
	    !run_string(run, node->operands[0]->value, &prefix) ||
	    !evaluate_number(run, node->operands[1], &prefix_kind) ||
	    !evaluate_number(run, node->operands[2], &style.row_size) ||
	    !evaluate_number(run, node->operands[3], &style.group_size) ||
	    !evaluate_number(run, node->operands[6], &style.shows_ascii) ||
	    !counted_bytes(run, node, 4, 1, &bytes))
		return false;
	if (style.row_size != 32)
		style.row_size = 16;
	buf_putc(out, '\n');
	for (size_t at = 0; at < bytes.size; at += style.row_size) {
		buf_put_bytes(out, prefix);
		if (prefix_kind == PREFIX_OFFSET)
			buf_printf(out, "%08zx: ", at);
		else if (prefix_kind == PREFIX_ADDRESS) /* of the kernel's own buffer */
			buf_puts(out, "?: ");
		put_dump_row(&style,
			     bytes_of(bytes.data + at, MIN(style.row_size, bytes.size - at)), out);
	}
	return true;
}

bool array_text_probed_string(struct run *run, const struct node *node, struct buf *out)
{
	struct value pointer = evaluate(run, node->operands[0]);
	struct bytes text;

	if (!run_string(run, pointer, &text))
		return false;
	/* Even an empty string has its NUL, unless the probe could not read it. */
	if (pointer.bits == pointer.end)
		buf_puts(out, "(fault)");
	else
		buf_printf(out, "\"%.*s\"", (int)text.size, (const char *)text.data);
	return true;
}

/* For a helper that escapes a string in its own way: right for strings that need no escape. */
bool array_text_plain_string(struct run *run, const struct node *node, struct buf *out)
{
	struct bytes text;

	if (!counted_bytes(run, node, 1, 1, &text))
		return false;
	for (size_t i = 0; i < text.size; i++)
		if (!text.data[i] || !(isalnum(text.data[i]) || strchr("/._-", text.data[i])))
			return false;
	buf_put_bytes(out, text);
	return true;
}
