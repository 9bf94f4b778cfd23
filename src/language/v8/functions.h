/* The names, files and lines of functions, from their SharedFunctionInfos and Scripts. */
#pragma once

#include "base/arena.h"
#include "event/language_frame.h"
#include "language/v8/heap.h"

struct v8_script {
	v8_tagged self, id;
	const char *file;
	bool is_nameless;
	int32_t line_offset;
	uint32_t line_count; /* 0 if its source cannot be read */
	const uint32_t *line_ends;
};

struct v8_function {
	struct language_function names;
	const struct v8_script *script;
};

/* What has been read of one process. All zeroes but for the start of `heap` is empty. */
struct v8_library {
	struct v8_heap heap;
	struct map scripts; /* by address */
	struct arena arena;
	size_t size; /* of what is in the arena */
};

void v8_library_clear(struct v8_library *library);

/* The copy lasts until the library is cleared. */
void *v8_library_keep(struct v8_library *library, const void *data, size_t size);

/* Likewise. NULL unless that is the SharedFunctionInfo of compiled JavaScript. */
const struct v8_function *v8_function_read(struct v8_library *library,
					   const struct v8_object *shared);

/* Whether a JSFunction is now one of V8's own, or of an embedder's C++. */
bool v8_closure_is_native(struct v8_heap *heap, v8_tagged closure);

/* The BytecodeArray of a SharedFunctionInfo, or 0. */
v8_tagged v8_bytecode_of(struct v8_heap *heap, const struct v8_object *shared);

/* 0 if it is not known. `position` counts code units. */
uint32_t v8_script_line(const struct v8_script *script, int64_t position);
