#include "language/v8/safepoints.h"

enum { MAGLEV_HEAD_BYTES = 16, MOST_SAFEPOINTS = 1 << 15 };

static uint32_t take_number(struct cursor *in, unsigned size)
{
	uint64_t number = 0;

	for (unsigned i = 0; i < size; i++)
		number |= (uint64_t)cursor_u8(in) << 8 * i;
	return (uint32_t)number;
}

/* Their table follows the instructions, and says how many bytes each field of an entry takes. */
bool v8_safepoints_read(struct v8_heap *heap, const struct v8_code *code, v8_safepoint_list *list)
{
	size_t table = code->start + code->size - (code->stream.self - 1);
	size_t count_at = heap->layout->version.safepoint_count;
	bool is_maglev = code->kind - heap->layout->baseline_kind == V8_MAGLEV;
	SCOPED_BUF bytes = {0};

	if (!v8_read_part(heap, &code->stream, table + count_at, 8, &bytes))
		return false;
	uint32_t count = load_u32(bytes.data, false), sizes = load_u32(bytes.data + 4, false);
	unsigned rest_size = is_maglev + (sizes >> 1 & 7), pc_size = sizes >> 4 & 7,
		 entry_size = sizes >> 7 & 7;
	bool may_deoptimize = sizes & 1;

	bytes.size = 0;
	if (!may_deoptimize)
		return true;
	if (count > MOST_SAFEPOINTS ||
	    !v8_read_part(heap, &code->stream,
			  table + (is_maglev ? MAGLEV_HEAD_BYTES : count_at + 8),
			  (size_t)count * (2 * pc_size + entry_size + rest_size), &bytes))
		return false;
	for (struct cursor in = cursor_over(buf_bytes(&bytes), false); cursor_left(&in);) {
		uint32_t pc = take_number(&in, pc_size), entry = take_number(&in, entry_size);
		uint32_t trampoline = take_number(&in, pc_size);

		cursor_skip(&in, rest_size);
		/* The two are stored with one added, and 0 is none. */
		if (entry && pc && pc < trampoline && trampoline <= code->size)
			vec_push(list, (struct v8_safepoint){pc, trampoline - 1, entry - 1});
	}
	return true;
}
