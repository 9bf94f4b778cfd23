#include "tracefmt/field.h"

#include "base/cursor.h"

const struct trace_field *trace_format_field(const struct trace_format *format, const char *name)
{
	for (size_t i = 0; i < format->field_count; i++)
		if (streq(format->fields[i].name, name))
			return &format->fields[i];
	return NULL;
}

static uint64_t read_number(const struct trace_field *field, struct cursor *cursor)
{
	uint64_t value = cursor_uint(cursor, field->element_size);

	return field->is_signed ? (uint64_t)sign_extend(value, 8 * field->element_size) : value;
}

bool trace_field_number(const struct trace_field *field, struct bytes record, uint64_t *value)
{
	if (field->kind != TRACE_FIELD_NUMBER && field->kind != TRACE_FIELD_POINTER)
		return false;

	struct cursor cursor = cursor_within(record, field->offset, field->size, field->big_endian);

	*value = read_number(field, &cursor);
	return !cursor.failed;
}

/* All of a field's bytes: for a string also its NUL and what follows that. */
static bool field_extent(const struct trace_field *field, struct bytes record, struct bytes *extent)
{
	uint64_t offset = field->offset, size = field->size;
	bool to_the_end = size == 0;

	if (field->is_dynamic) {
		struct cursor cursor = cursor_within(record, offset, size, field->big_endian);
		uint64_t location = cursor_uint(&cursor, size);

		if (cursor.failed)
			return false;
		to_the_end = size == 2; /* the oldest kernels store no length */
		offset = (location & 0xffff) + (field->is_relative ? offset + size : 0);
		size = location >> 16;
	}
	if (offset + size > record.size)
		return false;
	*extent = bytes_of(record.data + offset, to_the_end ? record.size - offset : size);
	return true;
}

bool trace_field_bytes(const struct trace_field *field, struct bytes record, struct bytes *value)
{
	if (!field_extent(field, record, value))
		return false;
	if (field->kind == TRACE_FIELD_STRING && value->size)
		value->size = strnlen((const char *)value->data, value->size);
	return true;
}

static void print_number(const struct trace_field *field, uint64_t value, struct buf *out)
{
	if (field->kind == TRACE_FIELD_POINTER) {
		buf_puts(out, "0x");
		buf_put_hex(out, value);
	} else if (field->is_signed) {
		buf_put_signed(out, (int64_t)value);
	} else {
		buf_put_dec(out, value);
	}
}

static void print_array(const struct trace_field *field, struct bytes bytes, struct buf *out)
{
	struct cursor cursor = cursor_over(bytes, field->big_endian);

	buf_putc(out, '[');
	for (size_t i = 0; i < bytes.size / field->element_size; i++) {
		if (i)
			buf_putc(out, ',');
		print_number(field, read_number(field, &cursor), out);
	}
	buf_putc(out, ']');
}

void trace_format_print_raw(const struct trace_format *format, struct bytes record, struct buf *out)
{
	size_t start = out->size;

	for (size_t i = 0; i < format->field_count; i++) {
		const struct trace_field *field = &format->fields[i];
		struct bytes bytes;
		uint64_t value;

		if (field->is_common)
			continue;
		if (out->size > start)
			buf_putc(out, ' ');
		buf_puts(out, field->name);
		buf_putc(out, '=');
		if (trace_field_number(field, record, &value))
			print_number(field, value, out);
		else if (!trace_field_bytes(field, record, &bytes))
			buf_putc(out, '?');
		else if (field->kind == TRACE_FIELD_STRING)
			buf_put_bytes(out, bytes);
		else
			print_array(field, bytes, out);
	}
}
