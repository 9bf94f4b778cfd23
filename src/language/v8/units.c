#include "language/v8/units.h"

#include "base/clock.h"

/* To free an address and fill it again takes a full collection, and then a compilation. */
#define LATELY_NS (200 * NS_PER_MS)

enum {
	LARGEST_LIBRARY = 64 << 20,
	BYTECODE_WITNESS_BYTES = 48, /* its length and its tables, but not its age */
	CODE_WITNESS_BYTES = 96,     /* its header, and its prologue with any pointers in that */
};

void v8_units_free(struct v8_units *units)
{
	v8_library_clear(&units->library);
	v8_code_search_free(&units->search);
	map_free(&units->by_bytecode);
	range_map_free(&units->by_pc);
	vec_free(&units->summoned);
}

void v8_units_begin(struct v8_units *units, uint64_t time, uint64_t now)
{
	if (units->library.size > LARGEST_LIBRARY)
		v8_units_free(units);
	units->time = time;
	units->now = now;
}

static struct v8_unit *known_code(const struct v8_units *units, uint64_t pc)
{
	const struct range *range = range_map_find(&units->by_pc, pc);

	return range ? range->owner : NULL;
}

static void expect(struct v8_units *units, struct v8_unit *unit)
{
	if (unit)
		v8_witness_summon(&unit->witness, units->time, units->now, &units->summoned);
}

void v8_units_expect_code(struct v8_units *units, uint64_t pc)
{
	expect(units, known_code(units, pc));
}

void v8_units_expect_bytecode(struct v8_units *units, v8_tagged bytecode)
{
	expect(units, map_get(&units->by_bytecode, bytecode));
}

void v8_units_verify(struct v8_units *units)
{
	v8_witnesses_ask(units->library.heap.memory, &units->summoned);
}

static bool was_seen_lately(const struct v8_units *units, const struct v8_unit *unit)
{
	return unit->witness.seen_at + LATELY_NS >= units->time;
}

/* Whether what is known of it needs no second reading. */
static bool still_holds(struct v8_units *units, struct v8_unit *unit, struct v8_clues clues)
{
	if (!unit)
		return false;
	expect(units, unit);
	v8_units_verify(units);
	if (unit->witness.seen_at >= units->time)
		return true;
	return unit->witness.testimony == V8_UNREADABLE &&
	       (was_seen_lately(units, unit) || (clues.closure && clues.closure == unit->closure));
}

static const struct v8_unit *if_sure(const struct v8_units *units, struct v8_unit *unit,
				     struct v8_clues clues)
{
	if (!unit || (unit->is_successor && units->time < unit->read_at))
		return NULL;
	if (clues.closure)
		unit->closure = clues.closure;
	return unit;
}

static bool have_same_names(const struct v8_unit *a, const struct v8_unit *b)
{
	const struct v8_function *one = a->positions.function, *other = b->positions.function;

	if (!one || !other)
		return one == other;
	return streq(one->names.name, other->names.name) &&
	       streq(one->names.file, other->names.file) &&
	       one->names.first_line == other->names.first_line;
}

/* `before` is what was last known at its address, or NULL. */
static struct v8_unit *keep_unit(struct v8_units *units, struct v8_unit *unit,
				 const struct v8_object *object, size_t witness_bytes,
				 const struct v8_unit *before)
{
	const struct v8_function *function = unit->positions.function;

	unit->witness = v8_witness_of(object->self - 1, bytes_of(object->head, witness_bytes),
				      function ? function->script : NULL, units->now);
	unit->read_at = units->now;
	unit->is_successor = before && was_seen_lately(units, before) &&
			     (before->start != unit->start || !have_same_names(before, unit));
	return v8_library_keep(&units->library, unit, sizeof(*unit));
}

/* Nothing leads from bytecode to its function, but a function that leads to it is the one. */
static const struct v8_function *find_owner(struct v8_units *units, v8_tagged bytecode,
					    struct v8_clues clues)
{
	struct v8_heap *heap = &units->library.heap;
	const struct {
		v8_tagged object;
		size_t offset;
	} ways[] = {
		{clues.closure, heap->layout->function_shared},
		{clues.vector, V8_VECTOR_SHARED},
		{clues.callee, heap->layout->function_shared},
	};
	struct v8_object shared;

	for (size_t i = 0; i < COUNT_OF(ways); i++)
		if (v8_read(heap, v8_peek(heap, ways[i].object, ways[i].offset), &shared) ==
			    V8_SHARED_FUNCTION_INFO &&
		    (v8_field(&shared, V8_SHARED_DATA) == bytecode ||
		     v8_bytecode_of(heap, &shared) == bytecode))
			return v8_function_read(&units->library, &shared);
	return NULL;
}

static struct v8_unit *read_bytecode(struct v8_units *units, v8_tagged bytecode,
				     struct v8_clues clues, const struct v8_unit *before)
{
	struct v8_heap *heap = &units->library.heap;
	struct v8_unit unit = {V8_UNIT_BYTECODE, bytecode - 1 + heap->layout->bytecode_data,
			       .bytecode = bytecode};
	struct v8_object array;

	if (v8_read(heap, bytecode, &array) != V8_BYTECODE_ARRAY ||
	    !(unit.positions.function = find_owner(units, bytecode, clues)))
		return NULL;
	unit.size = (uint32_t)v8_smi(v8_field(&array, V8_ARRAY_LENGTH));
	v8_positions_of_bytecode(&units->library, &array, &unit.positions);
	return map_slot(&units->by_bytecode, bytecode)->pointer =
		       keep_unit(units, &unit, &array, BYTECODE_WITNESS_BYTES, before);
}

const struct v8_unit *v8_unit_of_bytecode(struct v8_units *units, v8_tagged bytecode,
					  struct v8_clues clues)
{
	struct v8_unit *unit = map_get(&units->by_bytecode, bytecode);

	if (!still_holds(units, unit, clues))
		unit = read_bytecode(units, bytecode, clues, unit);
	return if_sure(units, unit, clues);
}

static bool read_baseline(struct v8_units *units, const struct v8_code *code, struct v8_clues clues,
			  struct v8_unit *unit)
{
	struct v8_heap *heap = &units->library.heap;
	struct v8_object array;

	if (v8_read(heap, v8_field(&code->object, heap->layout->version.code_data), &array) ==
	    V8_INTERPRETER_DATA)
		v8_read(heap, v8_field(&array, V8_WRAPPED), &array);
	const struct v8_unit *source = v8_unit_of_bytecode(units, array.self, clues);

	if (!source)
		return false;
	unit->kind = V8_UNIT_BASELINE;
	unit->bytecode = array.self;
	unit->positions.function = source->positions.function;
	v8_positions_of_baseline(&units->library, &code->object, &array, &unit->positions);
	return true;
}

/* A closure that is gone says nothing, but one of another function says that the code is new. */
static bool is_of_other_function(struct v8_heap *heap, v8_tagged closure, v8_tagged shared)
{
	v8_tagged its_own = v8_peek(heap, closure, heap->layout->function_shared);
	struct v8_object other;

	return its_own != shared && v8_read(heap, its_own, &other) == V8_SHARED_FUNCTION_INFO;
}

static bool read_optimized(struct v8_units *units, const struct v8_code *code,
			   struct v8_clues clues, struct v8_unit *unit)
{
	struct v8_heap *heap = &units->library.heap;
	SCOPED_BUF data = {0};
	struct v8_object shared;

	v8_read_array(heap, v8_field(&code->object, heap->layout->version.code_data),
		      V8_FIXED_ARRAY, &data);
	if (v8_read(heap, v8_item(&data, heap->layout->deopt_shared), &shared) == V8_SHARED_WRAPPER)
		v8_read(heap, v8_field(&shared, V8_WRAPPED), &shared);
	if (is_of_other_function(heap, clues.closure, shared.self) ||
	    !(unit->positions.function = v8_function_read(&units->library, &shared)))
		return false;
	unit->kind = V8_UNIT_OPTIMIZED;
	unit->shared = shared.self;
	v8_positions_of_optimized(&units->library, &code->object, &data, &unit->positions);
	return true;
}

static struct v8_unit *read_code(struct v8_units *units, uint64_t pc, struct v8_clues clues,
				 const struct v8_unit *before)
{
	const struct v8_layout *layout = units->library.heap.layout;
	struct v8_code code;

	if (!v8_code_find(&units->search, &units->library.heap, pc, units->now, &code))
		return NULL;
	struct v8_unit unit = {code.kind == layout->version.regexp_kind ? V8_UNIT_REGEXP
									: V8_UNIT_STUB,
			       code.start, .size = (uint32_t)code.size};
	unsigned tier = code.kind - layout->baseline_kind;

	if ((tier == 0 && !read_baseline(units, &code, clues, &unit)) ||
	    ((tier == 1 || tier == 2) && !read_optimized(units, &code, clues, &unit)))
		return NULL;
	struct v8_unit *kept = keep_unit(units, &unit, &code.stream, CODE_WITNESS_BYTES, before);

	range_map_set(&units->by_pc,
		      (struct range){code.start, code.start + code.size, .owner = kept});
	return kept;
}

const struct v8_unit *v8_unit_of_code(struct v8_units *units, uint64_t pc, struct v8_clues clues)
{
	struct v8_unit *unit = known_code(units, pc);

	if (!still_holds(units, unit, clues))
		unit = read_code(units, pc, clues, unit);
	return if_sure(units, unit, clues);
}

bool v8_code_has_frame(struct v8_units *units, uint64_t pc, v8_tagged closure, v8_tagged bytecode)
{
	struct v8_heap *heap = &units->library.heap;
	const struct v8_unit *unit = known_code(units, pc);

	if (!unit || unit->kind != V8_UNIT_OPTIMIZED)
		return unit && unit->kind == V8_UNIT_BASELINE && unit->bytecode == bytecode;
	return unit->closure == closure ||
	       v8_peek(heap, closure, heap->layout->function_shared) == unit->shared;
}
