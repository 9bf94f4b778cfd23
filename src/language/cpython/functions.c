#include "language/cpython/functions.h"

#include "language/cpython/code.h"

/* A program may make code without end. */
enum { MOST_BYTES = 16 << 20 };

static void forget(struct cpython_functions *self)
{
	map_free(&self->by_key);
	arena_free(&self->storage);
	self->size = 0;
}

void cpython_functions_free(struct cpython_functions *self)
{
	forget(self);
	cpython_qualnames_free(&self->qualnames);
}

static struct cpython_code head_of(const struct buf *description)
{
	struct cpython_code head = {.is_partial = true};

	if (description->size >= sizeof(head))
		memcpy(&head, description->data, sizeof(head));
	return head;
}

/* The process runs meanwhile, so the object must be the same before and after. */
static void describe_again(struct cpython_process *process, uint64_t code, uint32_t fingerprint,
			   struct buf *description)
{
	SCOPED_VEC view_blocks blocks = {0};
	SCOPED_BUF whole = {0};

	view_open(&process->view, &blocks);
	if (cpython_fingerprint(process, code) != fingerprint ||
	    !cpython_describe(process, code, head_of(description).globals, &whole))
		return;
	view_open(&process->view, &blocks);
	if (cpython_fingerprint(process, code) != fingerprint)
		return;
	description->size = 0;
	buf_put_bytes(description, buf_bytes(&whole));
}

static const char *keep_str(struct cpython_functions *self, struct bytes characters, unsigned kind)
{
	SCOPED_BUF text = {0};

	cpython_decode_str(&text, characters, kind);
	return arena_copy(&self->storage, buf_string(&text), text.size);
}

static struct cpython_function *parse(struct cpython_functions *self, unsigned minor,
				      const struct buf *description)
{
	struct cpython_code head = head_of(description);
	struct cursor in = cursor_from(buf_bytes(description), sizeof(head), false);
	struct bytes name = cursor_bytes(&in, head.name_size);
	struct bytes file = cursor_bytes(&in, head.file_size);
	struct bytes table = cursor_bytes(&in, head.table_size);

	if (in.failed || !head.name_kind || (!name.size && head.is_partial))
		return NULL;
	table.data = arena_copy(&self->storage, table.data, table.size);
	struct cpython_function function = {
		{LANGUAGE_FUNCTION,
		 name.size ? keep_str(self, name, head.name_kind) : "(anonymous)",
		 keep_str(self, file, head.file_kind), .first_line = (uint32_t)head.first_line},
		.lines = {minor, table, head.is_partial, head.first_line},
	};

	/* From 3.13 _Py_InitCleanup lies under an __init__, to check what that returns. */
	function.is_hidden =
		streq(function.names.name, "__init__") && streq(function.names.file, "__init__");
	self->size += sizeof(function) + description->size;
	return arena_copy(&self->storage, &function, sizeof(function));
}

static struct cpython_function *learn(struct cpython_functions *self,
				      struct cpython_process *process, uint64_t code,
				      uint32_t fingerprint, uint64_t key)
{
	SCOPED_BUF description = {0};

	sightings_get_object(process->host->sightings, key, &description);
	if (head_of(&description).is_partial)
		describe_again(process, code, fingerprint, &description);
	struct cpython_function *function = parse(self, process->layout->minor, &description);

	if (!function || process->layout->minor >= 11 || streq(function->names.name, "<module>"))
		return function;
	const char *qualified =
		cpython_qualname_of(&self->qualnames, process, key, head_of(&description).globals);

	if (qualified)
		function->names.name = arena_copy(&self->storage, qualified, strlen(qualified));
	return function;
}

const struct cpython_function *cpython_function_of(struct cpython_functions *self,
						   struct cpython_process *process, uint64_t code,
						   uint32_t fingerprint)
{
	uint64_t key = cpython_code_key(process->host->memory.pid, code, fingerprint);
	struct cpython_function *function = map_get(&self->by_key, key);

	cpython_qualnames_earn(&self->qualnames);
	if (function)
		return function;
	if (self->size > MOST_BYTES)
		forget(self);
	function = learn(self, process, code, fingerprint, key);
	if (function)
		map_slot(&self->by_key, key)->pointer = function;
	return function;
}
