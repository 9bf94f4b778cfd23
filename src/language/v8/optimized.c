/* The positions of Maglev's and TurboFan's code, with the functions that are inlined in it. */
#include "language/v8/positions.h"
#include "language/v8/safepoints.h"
#include "language/v8/translations.h"

/* Indexes in the deoptimization data: from its start, from that of the inlinings, in an entry. */
enum { TRANSLATIONS = 0, INLINED_COUNT = 1 };
enum { FIRST_EXIT = 1, FIRST_ENTRY = 4 };
enum { ENTRY_TRANSLATION = 1, ENTRY_WORDS = 3 };

enum {
	INLINING_WORDS = 2, /* a SourcePosition, and the index of a literal */
	MOST_INLININGS = UINT16_MAX,
};

struct builder {
	struct v8_library *library;
	const struct buf *data;
	struct v8_positions *positions;
	struct buf literals;
	VEC(struct v8_positions) functions; /* by literal, as far as they have been read */
	v8_safepoint_list safepoints;
	VEC(struct v8_inlining) inlinings;
	v8_position_list list;
};

/* Without a function if that cannot be read. It lasts until the next call. */
static const struct v8_positions *function_at(struct builder *self, uint32_t index, bool with_lines)
{
	static const struct v8_positions none;
	struct v8_heap *heap = &self->library->heap;
	v8_tagged literal = v8_item(&self->literals, index);
	struct v8_object shared, bytecode;

	if (!literal)
		return &none;
	struct v8_positions *known = vec_slot(&self->functions, index);

	if (known->function || !v8_read(heap, v8_strong(literal), &shared))
		return known;
	known->function = v8_function_read(self->library, &shared);
	if (known->function && with_lines &&
	    v8_read(heap, v8_bytecode_of(heap, &shared), &bytecode) == V8_BYTECODE_ARRAY)
		v8_positions_of_bytecode(self->library, &bytecode, known);
	return known;
}

/* Returns its number. */
static uint32_t add_inlining(struct builder *self, const struct v8_function *function,
			     struct v8_place call)
{
	vec_push(&self->inlinings, (struct v8_inlining){function, call});
	self->positions->inlinings = self->inlinings.items;
	return ++self->positions->inlining_count;
}

static bool add_by_table(struct builder *self, struct bytes table)
{
	struct v8_heap *heap = &self->library->heap;
	SCOPED_BUF inlined = {0};

	if (!v8_read_array(heap, v8_item(self->data, heap->layout->deopt_inlinings), V8_BYTE_ARRAY,
			   &inlined))
		return false;
	size_t count = MIN(inlined.size / sizeof(uint64_t) / INLINING_WORDS, MOST_INLININGS);

	for (size_t i = 0; i < count; i++) {
		int32_t literal = (int32_t)v8_item(&inlined, INLINING_WORDS * i + 1);

		add_inlining(self,
			     literal < 0 ? self->positions->function
					 : function_at(self, (uint32_t)literal, false)->function,
			     v8_place_of(self->positions, v8_item(&inlined, INLINING_WORDS * i)));
	}
	v8_positions_decode(heap->layout, table, self->positions, &self->list);
	return true;
}

/* It holds for the last byte of the call alone. */
static void add_return(struct builder *self, uint32_t offset, struct v8_place place)
{
	if (self->list.count && vec_last(&self->list)->offset >= (int32_t)offset)
		return;
	vec_push(&self->list, (struct v8_position){(int32_t)offset - 1, place});
	vec_push(&self->list, (struct v8_position){.offset = (int32_t)offset});
}

static struct v8_place translate(struct builder *self, struct bytes translations, uint32_t entry)
{
	const struct v8_layout *layout = self->library->heap.layout;
	size_t index = layout->deopt_inlinings + FIRST_ENTRY + ENTRY_WORDS * (size_t)entry +
		       ENTRY_TRANSLATION;
	struct v8_translated_frame frames[V8_MOST_TRANSLATED_FRAMES];
	size_t count = v8_translation_frames(&layout->version.translations, translations,
					     (uint32_t)v8_smi(v8_item(self->data, index)), frames);
	struct v8_place place = {0};

	for (size_t i = 0; i < count; i++) {
		const struct v8_positions *source = function_at(self, frames[i].literal, true);

		place.inlining = i ? add_inlining(self, source->function, place) : 0;
		place.line = v8_positions_find(source, frames[i].bytecode_offset).line;
	}
	return place;
}

static bool add_by_translations(struct builder *self)
{
	SCOPED_BUF translations = {0};

	if (!v8_read_array(&self->library->heap, v8_item(self->data, TRANSLATIONS), V8_BYTE_ARRAY,
			   &translations))
		return false;
	self->positions->hides_inlinings = v8_smi(v8_item(self->data, INLINED_COUNT)) > 0;
	vec_push(&self->list, (struct v8_position){0});
	vec_each(safepoint, &self->safepoints)
		add_return(self, safepoint->return_offset,
			   translate(self, buf_bytes(&translations), safepoint->entry));
	return true;
}

static int by_trampoline(const void *left, const void *right)
{
	const struct v8_safepoint *a = left, *b = right;

	return COMPARE(a->trampoline, b->trampoline);
}

/* The exits have no positions, but a call that is to return to one is still where it was. */
static void add_exits(struct builder *self)
{
	struct v8_positions *positions = self->positions;
	size_t index = self->library->heap.layout->deopt_inlinings + FIRST_EXIT;
	uint32_t body_count = (uint32_t)self->list.count;

	positions->first_exit = (uint32_t)v8_smi(v8_item(self->data, index));
	if (!body_count || (int32_t)positions->first_exit < vec_last(&self->list)->offset)
		return;
	vec_sort(&self->safepoints, by_trampoline);
	if (!self->safepoints.count || self->safepoints.items[0].trampoline > positions->first_exit)
		vec_push(&self->list,
			 (struct v8_position){.offset = (int32_t)positions->first_exit});
	vec_each(safepoint, &self->safepoints) {
		struct v8_positions body = {positions->function, .items = self->list.items,
					    .count = body_count};

		add_return(self, safepoint->trampoline,
			   v8_positions_find(&body, safepoint->return_offset - 1));
	}
}

static bool build(struct builder *self, const struct v8_code *code)
{
	struct v8_heap *heap = &self->library->heap;
	const struct v8_layout *layout = heap->layout;
	SCOPED_BUF table = {0};

	if (!v8_read_array(heap, v8_code_positions(layout, &code->object), V8_BYTE_ARRAY, &table) ||
	    !v8_read_array(heap, v8_item(self->data, layout->deopt_literals), V8_FIXED_ARRAY,
			   &self->literals) ||
	    !v8_safepoints_read(heap, code, &self->safepoints))
		return false;
	if (!(table.size || !layout->version.translations.operand_counts
		      ? add_by_table(self, buf_bytes(&table))
		      : add_by_translations(self)))
		return false;
	add_exits(self);
	self->positions->inlinings =
		v8_library_keep(self->library, self->inlinings.items,
				self->inlinings.count * sizeof(*self->inlinings.items));
	v8_positions_keep(self->library, &self->list, self->positions);
	return true;
}

bool v8_positions_of_optimized(struct v8_library *library, const struct v8_code *code,
			       const struct buf *deoptimization_data,
			       struct v8_positions *positions)
{
	struct builder self = {library, deoptimization_data, .positions = positions};
	bool ok = build(&self, code);

	buf_free(&self.literals);
	vec_free(&self.functions);
	vec_free(&self.safepoints);
	vec_free(&self.inlinings);
	vec_free(&self.list);
	return ok;
}
