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

/* array_text.c: these turn a part of the record into text. Operands are as in the kernel. */
text_fn array_text_hex;           /* bytes, count */
text_fn array_text_hex_string;    /* bytes, count */
text_fn array_text_hex_dump;      /* prefix, its kind, row size, group size, bytes, count, ASCII */
text_fn array_text_numbers;       /* elements, count, their size */
text_fn array_text_all_numbers;   /* elements, their size */
text_fn array_text_bitmask;       /* words */
text_fn array_text_probed_string; /* string */
text_fn array_text_plain_string;  /* the trace_seq, string, length */

/* name_table.c */

/* The arguments are the value, for flags a separator, and then the {number, "name"} lists. */
const struct node *name_table_flags(struct kernel *kernel, const struct type *type,
				    const struct node *const *arguments, size_t count);
const struct node *name_table_symbolic(struct kernel *kernel, const struct type *type,
				       const struct node *const *arguments, size_t count);
