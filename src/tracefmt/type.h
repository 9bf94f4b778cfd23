/* C's types as the recorded machine has them. They live as long as the kernel's arena. */
#pragma once

#include "tracefmt/kernel.h"

enum type_kind {
	TYPE_UNKNOWN,
	TYPE_VOID,
	TYPE_INTEGER,
	TYPE_POINTER,
	TYPE_ARRAY,
	TYPE_STRUCT, /* or union */
};

#define SIZE_UNKNOWN UINT32_MAX

/* Integers of one size and sign are one type: their ranks never change a value. */
struct type {
	enum type_kind kind;
	bool is_signed, is_bool;
	uint32_t size;             /* SIZE_UNKNOWN also for a struct until type_complete() */
	const struct type *target; /* the pointee or the element */
	const char *tag;           /* of a struct */
	uint32_t btf_id;           /* of a complete struct */
};

extern const struct type type_unknown, type_void, type_bool;

/* The unknown type unless `size` is 1, 2, 4 or 8. */
const struct type *type_integer(size_t size, bool is_signed);

static inline const struct type *type_int(void)
{
	return type_integer(4, true);
}

static inline const struct type *type_ulong(const struct kernel *kernel)
{
	return type_integer(kernel->target.word_size, false);
}

static inline const struct type *type_char(const struct kernel *kernel)
{
	return type_integer(1, kernel->char_is_signed);
}

const struct type *type_pointer(struct kernel *kernel, const struct type *target);
const struct type *type_array(struct kernel *kernel, const struct type *element, uint64_t count);

/* Reads no BTF: most structs are only pointed to. */
const struct type *type_struct(struct kernel *kernel, const char *tag, uint32_t size);

/* The struct with its size and members if BTF has them; any other type as it is. */
const struct type *type_complete(struct kernel *kernel, const struct type *type);

/* C's own integer types and the well-known typedefs, or NULL. */
const struct type *type_builtin(const struct kernel *kernel, struct bytes spelling);

/* NULL if there is no BTF or it lacks the name. */
const struct type *type_look_up(struct kernel *kernel, enum btf_namespace space, const char *name);
const struct type *type_from_btf(struct kernel *kernel, uint32_t id);

/* C's integer promotions, and its usual arithmetic conversions. */
const struct type *type_promote(const struct type *type);
const struct type *type_common(const struct type *a, const struct type *b);

bool type_equal(const struct type *a, const struct type *b);

static inline bool type_is_scalar(const struct type *type)
{
	return type->kind == TYPE_INTEGER || type->kind == TYPE_POINTER;
}

static inline bool type_is_page(const struct type *type)
{
	return type->kind == TYPE_STRUCT && streq(type->tag, "page");
}
