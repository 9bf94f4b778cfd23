#include "language/v8/unit.h"

enum {
	BYTECODE_WITNESS_BYTES = 48, /* its length and its tables, but not its age */
	CODE_WITNESS_BYTES = 96,     /* its header, and its prologue with any pointers in that */
};

static bool owns(struct v8_heap *heap, v8_tagged pointer, v8_tagged bytecode,
		 struct v8_object *shared)
{
	return v8_read(heap, pointer, shared) == V8_SHARED_FUNCTION_INFO &&
	       (v8_field(shared, V8_SHARED_DATA) == bytecode ||
		v8_bytecode_of(heap, shared) == bytecode);
}

static v8_tagged closure_now(struct v8_heap *heap, struct v8_clues clues)
{
	return clues.slot ? target_word(heap->memory, clues.slot) : 0;
}

bool v8_find_owner(struct v8_heap *heap, v8_tagged bytecode, struct v8_clues clues,
		   struct v8_object *shared)
{
	return owns(heap, v8_shared_of(heap, clues.closure), bytecode, shared) ||
	       owns(heap, v8_peek(heap, clues.vector, V8_VECTOR_SHARED), bytecode, shared) ||
	       owns(heap, v8_shared_of(heap, closure_now(heap, clues)), bytecode, shared) ||
	       owns(heap, v8_shared_of(heap, clues.callee), bytecode, shared);
}

static bool take_function(struct v8_library *library, const struct v8_object *shared,
			  struct v8_unit *unit)
{
	const struct v8_function *function = v8_function_read(library, shared);
	size_t script_at = library->heap.layout->shared_script;

	if (!function)
		return false;
	unit->shared = shared->self;
	unit->positions.function = function;
	v8_witness_add(&unit->witness, shared->self, script_at,
		       bytes_of(shared->head + script_at, sizeof(v8_tagged)));
	v8_witness_add(&unit->witness, function->script->self, V8_SCRIPT_ID,
		       bytes_of(&function->script->id, sizeof(v8_tagged)));
	return true;
}

static bool take_bytecode(struct v8_library *library, const struct v8_object *array,
			  struct v8_clues clues, struct v8_unit *unit)
{
	struct v8_object shared;

	unit->bytecode = array->self;
	return array->type == V8_BYTECODE_ARRAY &&
	       v8_find_owner(&library->heap, array->self, clues, &shared) &&
	       take_function(library, &shared, unit);
}

bool v8_unit_read_bytecode(struct v8_library *library, v8_tagged bytecode, struct v8_clues clues,
			   struct v8_unit *unit)
{
	struct v8_object array;

	v8_read(&library->heap, bytecode, &array);
	if (!take_bytecode(library, &array, clues, unit))
		return false;
	unit->kind = V8_UNIT_BYTECODE;
	unit->start = bytecode - 1 + library->heap.layout->bytecode_data;
	unit->size = (uint32_t)v8_smi(v8_field(&array, V8_ARRAY_LENGTH));
	v8_witness_add(&unit->witness, bytecode, 0, bytes_of(array.head, BYTECODE_WITNESS_BYTES));
	v8_positions_of_bytecode(library, &array, &unit->positions);
	return true;
}

static bool read_baseline(struct v8_library *library, const struct v8_code *code,
			  struct v8_clues clues, struct v8_unit *unit)
{
	struct v8_heap *heap = &library->heap;
	struct v8_object array;

	if (v8_read(heap, v8_field(&code->object, heap->layout->version.code_data), &array) ==
	    V8_INTERPRETER_DATA)
		v8_read(heap, v8_field(&array, V8_WRAPPED), &array);
	if (!take_bytecode(library, &array, clues, unit))
		return false;
	unit->kind = V8_UNIT_BASELINE;
	v8_positions_of_baseline(library, &code->object, &array, &unit->positions);
	return true;
}

static bool read_optimized(struct v8_library *library, const struct v8_code *code,
			   struct v8_unit *unit)
{
	struct v8_heap *heap = &library->heap;
	SCOPED_BUF data = {0};
	struct v8_object shared;

	v8_read_array(heap, v8_field(&code->object, heap->layout->version.code_data),
		      V8_FIXED_ARRAY, &data);
	if (v8_read(heap, v8_item(&data, heap->layout->deopt_shared), &shared) == V8_SHARED_WRAPPER)
		v8_read(heap, v8_field(&shared, V8_WRAPPED), &shared);
	unit->kind = V8_UNIT_OPTIMIZED;
	return take_function(library, &shared, unit) &&
	       v8_positions_of_optimized(library, code, &data, &unit->positions);
}

bool v8_unit_read_code(struct v8_library *library, const struct v8_code *code,
		       struct v8_clues clues, struct v8_unit *unit)
{
	const struct v8_layout *layout = library->heap.layout;

	unit->start = code->start;
	unit->size = (uint32_t)code->size;
	v8_witness_add(&unit->witness, code->stream.self, 0,
		       bytes_of(code->stream.head, CODE_WITNESS_BYTES));
	switch (code->kind - layout->baseline_kind) {
	case V8_BASELINE:
		return read_baseline(library, code, clues, unit);
	case V8_MAGLEV:
	case V8_TURBOFAN:
		return read_optimized(library, code, unit);
	default:
		unit->kind =
			code->kind == layout->version.regexp_kind ? V8_UNIT_REGEXP : V8_UNIT_STUB;
		return true;
	}
}
