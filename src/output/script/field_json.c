#include "output/script/field_json.h"

#include "base/cursor.h"
#include "output/json.h"

static void put_number(struct buf *out, uint64_t value, bool is_signed)
{
	if (is_signed)
		buf_put_signed(out, (int64_t)value);
	else
		buf_put_dec(out, value);
}

static void put_array(struct buf *out, const struct trace_field *field, struct bytes bytes)
{
	uint32_t size = field->element_size;
	struct cursor elements = cursor_over(bytes, field->big_endian);

	if (size != 2 && size != 4 && size != 8)
		size = 1;
	buf_putc(out, '[');
	while (cursor_left(&elements) >= size) {
		uint64_t value = cursor_uint(&elements, size);

		json_key(out, NULL);
		put_number(out, field->is_signed ? (uint64_t)sign_extend(value, 8 * size) : value,
			   field->is_signed);
	}
	buf_putc(out, ']');
}

bool field_put_json(struct buf *out, const struct trace_field *field, struct bytes record)
{
	struct bytes bytes;
	uint64_t number;

	if (trace_field_number(field, record, &number)) {
		if (field->kind == TRACE_FIELD_POINTER)
			json_put_address(out, number);
		else
			put_number(out, number, field->is_signed);
		return true;
	}
	if (!trace_field_bytes(field, record, &bytes))
		return false;
	if (field->kind == TRACE_FIELD_STRING)
		escape_json(out, bytes);
	else
		put_array(out, field, bytes);
	return true;
}
