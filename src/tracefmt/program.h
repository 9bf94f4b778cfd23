/* A compiled `print fmt`. */
#pragma once

#include "tracefmt/template.h"

struct program {
	const struct piece *pieces; /* NULL if not even the format string could be found */
	struct bytes literals;
	uint32_t local_count;
	const char *failure; /* why the first argument that failed is unknown, or NULL */
};

struct program program_compile(struct kernel *kernel, const struct trace_format *format,
			       struct bytes print_fmt);
