#include "language/cpython/code.h"

#include "language/cpython/decode.h"

enum { LONGEST_STR = 4096, LONGEST_TABLE = 1 << 20 };

static uint64_t mix_tail(struct cpython_process *process, uint64_t state, uint64_t object,
			 uint16_t data)
{
	uint64_t length = cpython_field(process, object, process->layout->object_length);
	uint64_t tail[2] = {0};

	view_read(&process->view, object + data + length - sizeof(tail), tail, sizeof(tail));
	return cpython_mix(cpython_mix(cpython_mix(state, length), tail[0]), tail[1]);
}

uint32_t cpython_fingerprint(struct cpython_process *process, uint64_t code)
{
	const struct cpython_layout *layout = process->layout;
	uint64_t name = cpython_field(process, code, layout->code_name);
	uint64_t file = cpython_field(process, code, layout->code_file);
	uint64_t table = cpython_field(process, code, layout->code_line_table);
	uint64_t state = cpython_mix(cpython_mix(cpython_mix(0, name), file), table);

	state = cpython_mix(state, view_u32(&process->view, code + layout->code_first_line));
	if (layout->code_version) {
		state = cpython_mix(state, view_u32(&process->view, code + layout->code_version));
	} else {
		state = mix_tail(process, state, name, layout->str_ascii_data);
		state = mix_tail(process, state, file, layout->str_ascii_data);
		state = mix_tail(process, state, table, layout->bytes_data);
	}
	return (uint32_t)(state >> 32);
}

/* Appends its characters as they are, and returns their kind; or 0. */
static uint8_t put_characters(struct cpython_process *process, uint64_t str, struct buf *out,
			      uint16_t *size)
{
	const struct cpython_layout *layout = process->layout;
	struct cpython_str_form form =
		cpython_str_form(layout, view_u8(&process->view, str + layout->str_state));
	uint64_t length = cpython_field(process, str, layout->object_length);
	uint64_t data = form.is_compact ? str + form.data : cpython_field(process, str, form.data);

	if ((form.kind != 1 && form.kind != 2 && form.kind != 4) || length > INT32_MAX)
		return 0;
	*size = (uint16_t)(MIN(length, LONGEST_STR) * form.kind);
	return view_read(&process->view, data, buf_extend(out, *size), *size) ? form.kind : 0;
}

bool cpython_read_str(struct cpython_process *process, uint64_t str, struct buf *out)
{
	SCOPED_BUF characters = {0};
	uint16_t size;
	uint8_t kind = put_characters(process, str, &characters, &size);

	out->size = 0;
	cpython_decode_str(out, buf_bytes(&characters), kind);
	return kind;
}

bool cpython_describe(struct cpython_process *process, uint64_t code, uint64_t globals,
		      struct buf *out)
{
	const struct cpython_layout *layout = process->layout;
	uint64_t table = cpython_field(process, code, layout->code_line_table);
	uint64_t table_size = cpython_field(process, table, layout->object_length);
	struct cpython_code head = {
		.globals = globals,
		.first_line = (int32_t)view_u32(&process->view, code + layout->code_first_line),
		.table_size = (uint32_t)MIN(table_size, LONGEST_TABLE),
		.is_partial = table_size > LONGEST_TABLE,
	};

	out->size = 0;
	buf_extend(out, sizeof(head));
	head.name_kind = put_characters(process, cpython_field(process, code, layout->code_name),
					out, &head.name_size);
	head.file_kind = put_characters(process, cpython_field(process, code, layout->code_file),
					out, &head.file_size);
	memcpy(out->data, &head, sizeof(head));
	/* Past the view, whose next walks would read all of a long table again. */
	return head.name_kind && head.file_kind && table &&
	       target_read(process->view.memory, table + layout->bytes_data,
			   buf_extend(out, head.table_size), head.table_size);
}
