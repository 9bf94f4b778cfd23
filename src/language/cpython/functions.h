/* The names, files and lines of the code objects that sightings refer to. */
#pragma once

#include "language/cpython/decode.h"
#include "language/cpython/qualname.h"

struct cpython_function {
	struct language_function names;
	struct cpython_lines lines;
	bool is_hidden; /* the interpreter made it, and tracebacks leave it out */
};

/* All zeroes is empty. */
struct cpython_functions {
	struct map by_key;
	struct arena storage;
	size_t size; /* of their descriptions */
	struct cpython_qualnames qualnames;
};

void cpython_functions_free(struct cpython_functions *self);

/* NULL if it was not described, and has been freed. It lasts until the next call. */
const struct cpython_function *cpython_function_of(struct cpython_functions *self,
						   struct cpython_process *process, uint64_t code,
						   uint32_t fingerprint);
