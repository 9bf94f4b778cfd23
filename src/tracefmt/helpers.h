/* The functions that a `print fmt` may call: the tracing helpers, and the compiler's built-ins. */
#pragma once

#include "tracefmt/node.h"

/* Ours: a string that a probe fetched, in quotes, or "(fault)". */
#define PROBED_STRING_HELPER "__get_probed_str"

/* A call of any other function, or with other arguments, is unknown. */
const struct node *helper_call(struct kernel *kernel, const char *name,
			       const struct node *const *arguments, size_t count);

/* Whether the first argument is the bare name of a dynamic field. */
bool helper_takes_field(const char *name);

/* A pointer to what a location in the record describes. `field` holds it, or is NULL. */
const struct node *helper_locate(struct kernel *kernel, const struct node *location,
				 const struct trace_field *field);
