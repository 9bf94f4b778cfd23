#include "language/cpython/code.h"

#include "language/cpython/decode.h"

enum { LONGEST_STR = 4096, LONGEST_TABLE = 1 << 20 };

struct characters {
	uint64_t address, count;
	uint8_t kind; /* the size of each */
};

static struct characters characters_of(struct cpython_process *process, uint64_t str)
{
	const struct cpython_layout *layout = process->layout;
	struct cpython_str_form form =
		cpython_str_form(layout, view_u8(&process->view, str + layout->str_state));

	return (struct characters){form.is_compact ? str + form.data
						   : cpython_field(process, str, form.data),
				   cpython_field(process, str, layout->object_length), form.kind};
}

static uint64_t mix_contents(struct cpython_process *process, uint64_t state, uint64_t address,
			     uint64_t size)
{
	uint64_t tail[FINGERPRINTED_BYTES / sizeof(uint64_t)] = {0};
	uint64_t tail_size = MIN(size, sizeof(tail));

	view_read(&process->view, address + size - tail_size, tail, tail_size);
	state = cpython_mix(state, size);
	for (size_t i = 0; i * sizeof(*tail) < tail_size; i++)
		state = cpython_mix(state, tail[i]);
	return state;
}

static uint64_t mix_str(struct cpython_process *process, uint64_t state, uint64_t str)
{
	struct characters text = characters_of(process, str);

	return mix_contents(process, state, text.address, text.count * text.kind);
}

uint32_t cpython_fingerprint(struct cpython_process *process, uint64_t code)
{
	const struct cpython_layout *layout = process->layout;
	uint64_t name = cpython_field(process, code, layout->code_name);
	uint64_t file = cpython_field(process, code, layout->code_file);
	uint64_t table = cpython_field(process, code, layout->code_line_table);
	uint64_t state = cpython_mix(cpython_mix(cpython_mix(0, name), file), table);

	state = cpython_mix(state, view_u32(&process->view, code + layout->code_first_line));
	if (layout->code_version)
		state = cpython_mix(state, view_u32(&process->view, code + layout->code_version));
	state = mix_str(process, mix_str(process, state, name), file);
	state = mix_contents(process, state, table + layout->bytes_data,
			     cpython_field(process, table, layout->object_length));
	return (uint32_t)(state >> 32);
}

/* Appends its characters as they are, and returns their kind; or 0. */
static uint8_t put_characters(struct cpython_process *process, uint64_t str, struct buf *out,
			      uint16_t *size)
{
	struct characters text = characters_of(process, str);

	if ((text.kind != 1 && text.kind != 2 && text.kind != 4) || text.count > INT32_MAX)
		return 0;
	*size = (uint16_t)(MIN(text.count, LONGEST_STR) * text.kind);
	return view_read(&process->view, text.address, buf_extend(out, *size), *size) ? text.kind
										      : 0;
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
