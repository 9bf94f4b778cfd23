/* __print_flags() and __print_symbolic(). An entry whose number is unknown never matches. */
#pragma once

#include "tracefmt/node.h"

/* The arguments are the value, for flags a separator, and then the {number, "name"} lists. */
const struct node *name_table_flags(struct kernel *kernel, const struct type *type,
				    const struct node *const *arguments, size_t count);
const struct node *name_table_symbolic(struct kernel *kernel, const struct type *type,
				       const struct node *const *arguments, size_t count);
