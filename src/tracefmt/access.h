/* Compiles the ways to reach a value: fields, variables, members, elements and pointees. */
#pragma once

#include "tracefmt/node.h"

/* REC->field. `declared` is the type that the format names, or that of its elements. */
const struct node *access_field(struct kernel *kernel, const struct trace_format *format,
				const struct trace_field *field, const struct type *declared);

/* The number in a field, whatever its kind; for a dynamic one that is its location. */
const struct node *access_field_word(struct kernel *kernel, const struct trace_format *format,
				     const struct trace_field *field);

/* An enumerator or a variable of the kernel. One that is unknown is shown by its name. */
const struct node *access_name(struct kernel *kernel, const char *name);

const struct node *access_pointee(struct kernel *kernel, const struct node *pointer);
const struct node *access_address(struct kernel *kernel, const struct node *object);
const struct node *access_element(struct kernel *kernel, const struct node *array,
				  const struct node *index);
const struct node *access_member(struct kernel *kernel, const struct node *object,
				 const char *name);
