#include "language/cpython/qualname.h"

#include "language/cpython/code.h"

enum { MOST_DEBT = 200000, MOST_NAMES = 1 << 17, DEEPEST = 8, DEEPEST_NESTING = 16 };

/* Offsets and flags that are the same in both versions. */
enum {
	TYPE_BASIC_SIZE = 32,
	TYPE_FLAGS = 168,
	TYPE_DICT = 264,
	TYPE_DESCR_GET = 272,
	DICT_KEYS = 32,
	DICT_VALUES = 40,
	KEYS_SIZE = 8,
	KEYS_ENTRY_COUNT = 32,
	KEYS_INDICES = 40,
	ENTRY_VALUE = 16,
	ENTRY_BYTES = 24,
	TUPLE_ITEMS = 24,
	CODE_CONSTS = 56,
	FIRST_FIELD = 16,
	DESCRIPTOR_BYTES = 128, /* a wrapper keeps its function this near its start */

	IS_HEAP_TYPE = 1 << 9,
	IS_TYPE_OF_TYPES = 31, /* a bit's number */
};

struct function_layout {
	uint16_t code, globals, qualname, closure, dict;
};

struct search {
	struct cpython_qualnames *qualnames;
	struct cpython_process *process;
	struct function_layout function;
	uint64_t globals;
	struct map visited;
};

void cpython_qualnames_free(struct cpython_qualnames *self)
{
	map_free(&self->by_key);
	intern_free(&self->names);
	*self = (struct cpython_qualnames){.debt = self->debt};
}

static uint64_t field(const struct search *search, uint64_t of, uint64_t offset)
{
	return cpython_field(search->process, of, offset);
}

static uint64_t type_of(const struct search *search, uint64_t object)
{
	return field(search, object, search->process->layout->object_type);
}

static bool is_a(const struct search *search, uint64_t object, uint64_t linked_type)
{
	return type_of(search, object) == cpython_address(search->process, linked_type);
}

/* Every loop over the process's data asks before each turn. */
static bool may_go_on(const struct search *search)
{
	return search->qualnames->debt < MOST_DEBT && ++search->qualnames->debt;
}

/* False after the last. */
static bool tuple_item(const struct search *search, uint64_t tuple, uint64_t index, uint64_t *item)
{
	if (index >= field(search, tuple, search->process->layout->object_length) ||
	    !may_go_on(search))
		return false;
	*item = field(search, tuple, TUPLE_ITEMS + index * sizeof(*item));
	return true;
}

static bool has_constant(const struct search *search, uint64_t code, const char *text)
{
	uint64_t constants = field(search, code, CODE_CONSTS), constant;
	SCOPED_BUF found = {0};

	for (uint64_t i = 0; tuple_item(search, constants, i, &constant); i++)
		if (is_a(search, constant, search->process->build->str_type) &&
		    cpython_read_str(search->process, constant, &found) &&
		    streq(buf_string(&found), text))
			return true;
	return false;
}

static bool read_bare_name(const struct search *search, uint64_t code, struct buf *name)
{
	return cpython_read_str(search->process,
				field(search, code, search->process->layout->code_name), name);
}

/* A function's name is a constant of the code that makes it, and a class's one of its own body. */
static char *name_nested(const struct search *search, uint64_t outer, const char *outer_name,
			 uint64_t code)
{
	static const char *const joints[] = {".<locals>.", "."};
	SCOPED_BUF bare = {0};

	for (size_t i = 0; i < COUNT_OF(joints) && read_bare_name(search, code, &bare); i++) {
		char *name = xasprintf("%s%s%s", outer_name, joints[i], buf_string(&bare));

		if (has_constant(search, outer, name) || has_constant(search, code, name))
			return name;
		free(name);
	}
	return NULL;
}

static void name_code(const struct search *search, uint64_t code, const char *name, unsigned depth)
{
	struct cpython_process *process = search->process;
	uint64_t constants = field(search, code, CODE_CONSTS), constant;
	uint64_t key = cpython_code_key(process->host->memory.pid, code,
					cpython_fingerprint(process, code));

	if (map_find(&search->qualnames->by_key, key) || depth > DEEPEST_NESTING)
		return;
	map_slot(&search->qualnames->by_key, key)->number =
		intern_add_string(&search->qualnames->names, name);
	for (uint64_t i = 0; tuple_item(search, constants, i, &constant); i++) {
		SCOPED_FREE char *nested = is_a(search, constant, process->build->code_type)
						   ? name_nested(search, code, name, constant)
						   : NULL;

		if (nested)
			name_code(search, constant, nested, depth + 1);
	}
}

/* functools.wraps gives a wrapper the name of another function, which is not its code's. */
static void name_function(const struct search *search, uint64_t function)
{
	uint64_t code = field(search, function, search->function.code);
	SCOPED_BUF qualified = {0};
	SCOPED_BUF bare = {0};

	if (!read_bare_name(search, code, &bare) ||
	    !cpython_read_str(search->process, field(search, function, search->function.qualname),
			      &qualified))
		return;
	const char *name = buf_string(&qualified), *dot = strrchr(name, '.');

	if (streq(dot ? dot + 1 : name, buf_string(&bare)))
		name_code(search, code, name, 0);
}

static void visit(struct search *search, uint64_t object, unsigned depth);

static void visit_values(struct search *search, uint64_t dict, unsigned depth)
{
	if (!is_a(search, dict, search->process->build->dict_type))
		return;
	uint64_t keys = field(search, dict, DICT_KEYS), split = field(search, dict, DICT_VALUES);
	uint64_t size = field(search, keys, KEYS_SIZE),
		 count = field(search, keys, KEYS_ENTRY_COUNT);
	uint64_t index_bytes = size <= UINT8_MAX ? 1 : size <= UINT16_MAX ? 2 : 4;
	uint64_t entries = keys + KEYS_INDICES + size * index_bytes;

	for (uint64_t i = 0; i < count && may_go_on(search); i++)
		visit(search,
		      split ? field(search, split, i * sizeof(uint64_t))
			    : field(search, entries, i * ENTRY_BYTES + ENTRY_VALUE),
		      depth + 1);
}

static void visit_function(struct search *search, uint64_t function, unsigned depth)
{
	uint64_t closure = field(search, function, search->function.closure), cell;

	if (field(search, function, search->function.globals) == search->globals)
		name_function(search, function);
	for (uint64_t i = 0; tuple_item(search, closure, i, &cell); i++)
		visit(search, field(search, cell, FIRST_FIELD), depth + 1);
	visit_values(search, field(search, function, search->function.dict), depth);
}

/* Such as a staticmethod, a property or a cache. Any of its words may be a pointer. */
static void visit_descriptor(struct search *search, uint64_t object, unsigned depth)
{
	uint64_t size = field(search, type_of(search, object), TYPE_BASIC_SIZE);

	for (uint64_t at = FIRST_FIELD; at < MIN(size, DESCRIPTOR_BYTES); at += sizeof(at)) {
		uint64_t member = field(search, object, at);

		if (is_a(search, member, search->process->build->function_type))
			visit(search, member, depth + 1);
		else if (field(search, type_of(search, object), TYPE_FLAGS) & IS_HEAP_TYPE &&
			 at == FIRST_FIELD)
			visit_values(search, member, depth);
	}
}

static void visit(struct search *search, uint64_t object, unsigned depth)
{
	uint64_t type = type_of(search, object);

	if (!type || depth > DEEPEST || map_slot(&search->visited, object)->number++)
		return;
	if (is_a(search, object, search->process->build->function_type))
		visit_function(search, object, depth);
	else if (field(search, type, TYPE_DESCR_GET))
		visit_descriptor(search, object, depth);
	else if (field(search, type, TYPE_FLAGS) >> IS_TYPE_OF_TYPES & 1 &&
		 field(search, object, TYPE_FLAGS) & IS_HEAP_TYPE)
		visit_values(search, field(search, object, TYPE_DICT), depth);
}

static void search_module(struct cpython_qualnames *self, struct cpython_process *process,
			  uint64_t globals)
{
	static const struct function_layout layouts[] = {
		{.code = 16, .globals = 24, .qualname = 104, .closure = 48, .dict = 72},
		{.code = 48, .globals = 16, .qualname = 40, .closure = 72, .dict = 88},
	};
	struct search search = {self, process, layouts[process->layout->minor - 9], globals, {0}};
	SCOPED_VEC view_blocks blocks = {0};

	if (self->by_key.count > MOST_NAMES)
		cpython_qualnames_free(self);
	view_open(&process->view, &blocks);
	visit_values(&search, globals, 0);
	map_free(&search.visited);
}

const char *cpython_qualname_of(struct cpython_qualnames *self, struct cpython_process *process,
				uint64_t key, uint64_t globals)
{
	if (!map_find(&self->by_key, key) && self->debt < MOST_DEBT / 2)
		search_module(self, process, globals);
	const union map_value *found = map_find(&self->by_key, key);

	return found ? intern_string(&self->names, (uint32_t)found->number) : NULL;
}
