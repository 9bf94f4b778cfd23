#include "language/v8/functions.h"

#include <ctype.h>

#include "language/v8/text.h"

/* Of a ScopeInfo: its flags, and its words. */
enum {
	SCOPE_TYPE = 0xf,
	HAS_SAVED_CLASS_VARIABLE = 1 << 10,
	HAS_FUNCTION_NAME = 3 << 12,
	HAS_INFERRED_NAME = 1 << 14,

	SCOPE_FLAGS = 1,
	SCOPE_LOCAL_COUNT = 3,
	SCOPE_REST = 4,
	MOST_INLINE_LOCALS = 74, /* the names of more are in a table */
};

void v8_library_clear(struct v8_library *library)
{
	v8_heap_free(&library->heap);
	map_free(&library->scripts);
	arena_free(&library->arena);
	*library =
		(struct v8_library){.heap = {library->heap.layout, .memory = library->heap.memory}};
}

void *v8_library_keep(struct v8_library *library, const void *data, size_t size)
{
	library->size += size;
	return arena_copy(&library->arena, size ? data : "", size);
}

static const char *keep_text(struct v8_library *library, const struct buf *text,
			     const char *otherwise)
{
	return text->size ? v8_library_keep(library, text->data, text->size) : otherwise;
}

/* An ES module is named by its URL. */
static void turn_url_into_path(struct buf *name)
{
	const char *from = buf_string(name);

	if (!starts_with(from, "file:///"))
		return;
	char *to = name->data;

	for (from += strlen("file://"); *from && *from != '?' && *from != '#'; from++) {
		if (*from == '%' && isxdigit((uint8_t)from[1]) && isxdigit((uint8_t)from[2])) {
			*to++ = (char)strtoul((char[]){from[1], from[2], '\0'}, NULL, 16);
			from += 2;
		} else {
			*to++ = *from;
		}
	}
	buf_end_at(name, to);
}

/* Its strings may be young, and so move while they are read. */
static bool stood_still(struct v8_heap *heap, const struct v8_object *script)
{
	static const size_t fields[] = {V8_SCRIPT_SOURCE, V8_SCRIPT_NAME, V8_SCRIPT_SOURCE_URL,
					V8_SCRIPT_ID};
	struct v8_object now;
	bool is_same = v8_read(heap, script->self, &now) == V8_SCRIPT;

	for (size_t i = 0; i < COUNT_OF(fields); i++)
		is_same &= v8_field(&now, fields[i]) == v8_field(script, fields[i]);
	return is_same;
}

/* A string that is not there is zero, or `undefined`. */
static bool is_absent(struct v8_heap *heap, v8_tagged string)
{
	struct v8_object object;

	return !string || v8_read(heap, string, &object) == V8_ODDBALL;
}

static bool read_optional_name(struct v8_heap *heap, v8_tagged string, struct buf *name)
{
	return v8_read_name(heap, string, name) || is_absent(heap, string);
}

static const struct v8_script *read_script(struct v8_library *library,
					   const struct v8_object *object)
{
	struct v8_heap *heap = &library->heap;
	struct v8_script script = {object->self, v8_field(object, V8_SCRIPT_ID),
				   .line_offset = v8_smi(v8_field(object, V8_SCRIPT_LINE_OFFSET))};
	SCOPED_VEC v8_line_ends ends = {0};
	SCOPED_BUF name = {0};
	bool has_name = read_optional_name(heap, v8_field(object, V8_SCRIPT_NAME), &name) &&
			(name.size ||
			 read_optional_name(heap, v8_field(object, V8_SCRIPT_SOURCE_URL), &name));
	v8_tagged source = v8_field(object, V8_SCRIPT_SOURCE);

	if (!has_name || !(v8_find_line_ends(heap, source, &ends) || is_absent(heap, source)) ||
	    !stood_still(heap, object))
		return NULL;
	turn_url_into_path(&name);
	script.is_nameless = !name.size;
	script.file = keep_text(library, &name, "<anonymous>");
	script.line_count = (uint32_t)ends.count;
	script.line_ends =
		v8_library_keep(library, ends.items, script.line_count * sizeof(*ends.items));
	return map_slot(&library->scripts, script.self)->pointer =
		       v8_library_keep(library, &script, sizeof(script));
}

static const struct v8_script *script_of(struct v8_library *library, const struct v8_object *object)
{
	const struct v8_script *known = map_get(&library->scripts, object->self);

	return known && known->id == v8_field(object, V8_SCRIPT_ID) ? known
								    : read_script(library, object);
}

uint32_t v8_script_line(const struct v8_script *script, int64_t position)
{
	uint32_t low = 0, high = script->line_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (script->line_ends[middle] < position)
			low = middle + 1;
		else
			high = middle;
	}
	int64_t line = (int64_t)low + 1 + script->line_offset;

	return position >= 0 && low < script->line_count && line > 0 ? (uint32_t)line : 0;
}

static bool find_script(struct v8_heap *heap, const struct v8_object *shared,
			struct v8_object *script)
{
	if (v8_read(heap, v8_field(shared, heap->layout->shared_script), script) == V8_DEBUG_INFO)
		v8_read(heap, v8_field(script, V8_DEBUG_INFO_SCRIPT), script);
	return script->type == V8_SCRIPT;
}

/* What a ScopeInfo has after its locals. */
struct scope_tail {
	v8_tagged name, inferred_name, start;
};

static bool read_scope(struct v8_heap *heap, v8_tagged pointer, struct scope_tail *tail)
{
	const struct v8_version *version = &heap->layout->version;
	SCOPED_BUF words = {0};
	struct v8_object scope;

	if (v8_read(heap, pointer, &scope) != V8_SCOPE_INFO)
		return false;
	uint32_t flags = v8_field32(&scope, 8 * SCOPE_FLAGS + (version->has_leading_span ? 0 : 4));
	size_t locals = (uint32_t)v8_smi(v8_field(&scope, 8 * SCOPE_LOCAL_COUNT));
	size_t first = SCOPE_REST + (version->has_leading_span ? 2 : 0) +
		       (version->module_scope && (flags & SCOPE_TYPE) == version->module_scope) +
		       (locals > MOST_INLINE_LOCALS ? 1 : locals) + locals +
		       !!(flags & HAS_SAVED_CLASS_VARIABLE);
	size_t inferred = flags & HAS_FUNCTION_NAME ? 2 : 0;
	size_t span = inferred + !!(flags & HAS_INFERRED_NAME);

	if (!v8_read_part(heap, &scope, 8 * first, 8 * (span + !version->has_leading_span), &words))
		return false;
	*tail = (struct scope_tail){
		inferred ? v8_item(&words, 0) : 0,
		span > inferred ? v8_item(&words, inferred) : 0,
		version->has_leading_span ? v8_field(&scope, 8 * SCOPE_REST)
					  : v8_item(&words, span),
	};
	return v8_is_smi(tail->start);
}

const struct v8_function *v8_function_read(struct v8_library *library,
					   const struct v8_object *shared)
{
	struct v8_heap *heap = &library->heap;
	struct v8_function function = {.names.role = LANGUAGE_FUNCTION};
	SCOPED_BUF name = {0};
	struct v8_object script;
	struct scope_tail scope;

	if (shared->type != V8_SHARED_FUNCTION_INFO ||
	    !read_scope(heap, v8_field(shared, heap->layout->shared_scope), &scope) ||
	    !read_optional_name(heap, scope.name, &name) ||
	    (!name.size && !read_optional_name(heap, scope.inferred_name, &name)) ||
	    !find_script(heap, shared, &script) || !(function.script = script_of(library, &script)))
		return NULL;
	function.names.name = keep_text(library, &name, "(anonymous)");
	function.names.file = function.script->file;
	function.names.first_line = v8_script_line(function.script, v8_smi(scope.start));
	return v8_library_keep(library, &function, sizeof(function));
}

bool v8_closure_is_native(struct v8_heap *heap, v8_tagged closure)
{
	struct v8_object shared, script;

	return v8_read(heap, v8_shared_of(heap, closure), &shared) == V8_SHARED_FUNCTION_INFO &&
	       !find_script(heap, &shared, &script) && script.type == V8_ODDBALL;
}

v8_tagged v8_bytecode_of(struct v8_heap *heap, const struct v8_object *shared)
{
	struct v8_object data;

	if (v8_read(heap, v8_field(shared, V8_SHARED_DATA), &data) == V8_CODE)
		v8_read(heap, v8_field(&data, heap->layout->version.code_data), &data);
	if (data.type == V8_INTERPRETER_DATA)
		return v8_field(&data, V8_WRAPPED);
	return data.type == V8_BYTECODE_ARRAY ? data.self : 0;
}
