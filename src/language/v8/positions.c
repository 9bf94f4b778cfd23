#include "language/v8/positions.h"

enum {
	ENTRY_OFFSET = -1, /* of bytecode: the function's start, before any has run */
	LAST_PREFIX = 3,   /* Wide, ExtraWide, and a debugger's twins of them */
};

static const struct v8_function *function_of(const struct v8_positions *positions,
					     uint32_t inlining)
{
	return inlining ? positions->inlinings[inlining - 1].function : positions->function;
}

/* From a SourcePosition, which has one more than its offset in the script, and its inlining. */
struct v8_place v8_place_of(const struct v8_positions *positions, uint64_t position)
{
	uint32_t inlining = position >> 31 & 0xffff;
	bool is_external = position & 1;

	if (is_external || inlining > positions->inlining_count)
		return (struct v8_place){0};
	const struct v8_function *function = function_of(positions, inlining);
	int64_t offset = (int64_t)(position >> 1 & 0x3fffffff) - 1;

	return (struct v8_place){function ? v8_script_line(function->script, offset) : 0, inlining};
}

static uint64_t unzigzag(uint64_t number)
{
	return number >> 1 ^ -(number & 1);
}

static void add_position(v8_position_list *list, struct v8_position position)
{
	const struct v8_place *last = list->count ? &vec_last(list)->place : NULL;

	if (!last || last->line != position.place.line || last->inlining != position.place.inlining)
		vec_push(list, position);
}

/* Each entry is two differences: of the offset, with flags, and of the SourcePosition. */
void v8_positions_decode(const struct v8_layout *layout, struct bytes table,
			 const struct v8_positions *positions, v8_position_list *list)
{
	struct cursor in = cursor_over(table, false);
	uint64_t position = 0;
	int64_t offset = ENTRY_OFFSET;

	while (cursor_left(&in)) {
		offset += (uint32_t)cursor_uleb128(&in) >>
			  (layout->version.has_position_flags ? 2 : 1);
		position += unzigzag(cursor_uleb128(&in));
		if (in.failed || offset > INT32_MAX) {
			list->count = 0;
			return;
		}
		add_position(list, (struct v8_position){(int32_t)offset,
							v8_place_of(positions, position)});
	}
}

void v8_positions_keep(struct v8_library *library, const v8_position_list *list,
		       struct v8_positions *positions)
{
	positions->items =
		v8_library_keep(library, list->items, list->count * sizeof(*list->items));
	positions->count = (uint32_t)list->count;
}

void v8_positions_of_bytecode(struct v8_library *library, const struct v8_object *bytecode,
			      struct v8_positions *positions)
{
	const struct v8_layout *layout = library->heap.layout;
	SCOPED_VEC v8_position_list list = {0};
	SCOPED_BUF table = {0};

	v8_read_array(&library->heap, v8_field(bytecode, layout->version.bytecode_positions),
		      V8_BYTE_ARRAY, &table);
	v8_positions_decode(layout, buf_bytes(&table), positions, &list);
	v8_positions_keep(library, &list, positions);
}

/* False if the size of that instruction is not known. */
static bool skip_bytecode(const struct v8_layout *layout, struct cursor *in)
{
	uint8_t opcode = cursor_u8(in), scale = 0;

	if (opcode <= LAST_PREFIX) {
		scale = 1 + opcode % 2;
		opcode = cursor_u8(in);
	}
	if (!layout->bytecode_sizes[scale][opcode])
		return false;
	cursor_skip(in, layout->bytecode_sizes[scale][opcode] - 1u);
	return !in->failed;
}

/* Its table has the size of the prologue, and then of the code for each bytecode. */
void v8_positions_of_baseline(struct v8_library *library, const struct v8_object *code,
			      const struct v8_object *bytecode, struct v8_positions *positions)
{
	struct v8_heap *heap = &library->heap;
	struct v8_positions source = {.function = positions->function};
	SCOPED_VEC v8_position_list list = {0};
	SCOPED_BUF table = {0};
	SCOPED_BUF body = {0};

	if (!v8_read_array(heap, v8_code_positions(heap->layout, code), V8_BYTE_ARRAY, &table) ||
	    !v8_read_part(heap, bytecode, heap->layout->bytecode_data,
			  (uint32_t)v8_smi(v8_field(bytecode, V8_ARRAY_LENGTH)), &body))
		return;
	v8_positions_of_bytecode(library, bytecode, &source);
	struct cursor sizes = cursor_over(buf_bytes(&table), false);
	struct cursor in = cursor_over(buf_bytes(&body), false);
	uint64_t offset = (uint32_t)cursor_uleb128(&sizes);

	positions->prologue_size = (uint32_t)offset;
	while (cursor_left(&in)) {
		struct v8_place place =
			v8_positions_find(&source, (int64_t)(body.size - cursor_left(&in)));

		if (offset > INT32_MAX || !skip_bytecode(heap->layout, &in))
			return;
		add_position(&list, (struct v8_position){(int32_t)offset, place});
		offset += (uint32_t)cursor_uleb128(&sizes);
	}
	if (!sizes.failed && !cursor_left(&sizes))
		v8_positions_keep(library, &list, positions);
}

struct v8_place v8_positions_find(const struct v8_positions *positions, int64_t offset)
{
	uint32_t low = 0, high = positions->count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (positions->items[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	if (low)
		return positions->items[low - 1].place;
	return (struct v8_place){.line = positions->count ? positions->function->names.first_line
							  : 0};
}
