/* The files in which JIT compilers name their code: perf-PID.map and jitdump. */
#pragma once

#include "base/common.h"

struct jit_symbol {
	uint64_t start, size;
	uint64_t time; /* jitdump's clock; 0 in a perf map */
	struct bytes name;
};

typedef void jit_symbol_fn(void *context, const struct jit_symbol *symbol);

/*
 * Both report each whole entry of `file` from `position` on, and return the position after the
 * last one, so that a file which is still growing can be followed.
 */
size_t jit_parse_perf_map(struct bytes file, size_t position, jit_symbol_fn *report, void *context);
size_t jit_parse_dump(struct bytes file, size_t position, jit_symbol_fn *report, void *context);
