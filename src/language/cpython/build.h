/* Which CPython a file is. */
#pragma once

#include "base/error.h"
#include "language/cpython/eval_loop.h"

/* A file that defines this is taken for CPython, of whatever version. */
#define CPYTHON_SYMBOL "Py_GetVersion"

/* Addresses are link-time. */
struct cpython_build {
	struct cpython_layout layout;
	uint64_t runtime; /* _PyRuntime */
	uint64_t code_type, function_type, dict_type, str_type;
	struct code_range linking; /* see cpython_find_linking() */
};

/* False for a version or a build that is not known, which the error names in a clause. */
bool cpython_identify(const struct elf_file *file, struct cpython_build *build, struct error *err);

/* NULL if there is none. From 3.13 it lacks the runtime and interpreter, which a file publishes. */
const struct cpython_layout *cpython_layout_of(unsigned minor, bool is_free_threaded);
