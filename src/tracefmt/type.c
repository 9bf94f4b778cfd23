#include "tracefmt/type.h"

#include "tracefmt/integer_names.h"

enum { MAX_BTF_LEVELS = 8 }; /* of pointers and arrays; BTF from a file may loop */

const struct type type_unknown = {.kind = TYPE_UNKNOWN, .size = SIZE_UNKNOWN};
const struct type type_void = {.kind = TYPE_VOID, .size = 1};
const struct type type_bool = {.kind = TYPE_INTEGER, .size = 1, .is_bool = true};

const struct type *type_integer(size_t size, bool is_signed)
{
	static const struct type integers[][2] = {
		{{TYPE_INTEGER, .size = 1}, {TYPE_INTEGER, .size = 1, .is_signed = true}},
		{{TYPE_INTEGER, .size = 2}, {TYPE_INTEGER, .size = 2, .is_signed = true}},
		{{TYPE_INTEGER, .size = 4}, {TYPE_INTEGER, .size = 4, .is_signed = true}},
		{{TYPE_INTEGER, .size = 8}, {TYPE_INTEGER, .size = 8, .is_signed = true}}};

	return is_integer_size(size) ? &integers[__builtin_ctzl(size)][is_signed] : &type_unknown;
}

static const struct type *type_new(struct kernel *kernel, struct type type)
{
	return arena_copy(&kernel->arena, &type, sizeof(type));
}

const struct type *type_pointer(struct kernel *kernel, const struct type *target)
{
	return type_new(kernel, (struct type){TYPE_POINTER, .size = kernel->target.word_size,
					      .target = target});
}

const struct type *type_array(struct kernel *kernel, const struct type *element, uint64_t count)
{
	uint64_t size = MIN(count, SIZE_UNKNOWN) * type_complete(kernel, element)->size;

	size = MIN(size, SIZE_UNKNOWN);
	return type_new(kernel,
			(struct type){TYPE_ARRAY, .size = (uint32_t)size, .target = element});
}

const struct type *type_struct(struct kernel *kernel, const char *tag, uint32_t size)
{
	return type_new(kernel, (struct type){.kind = TYPE_STRUCT, .size = size, .tag = tag});
}

const struct type *type_complete(struct kernel *kernel, const struct type *type)
{
	if (type->kind != TYPE_STRUCT || type->size != SIZE_UNKNOWN)
		return type;

	const struct type *complete = type_look_up(kernel, BTF_TAGS, type->tag);

	return complete && complete->kind == TYPE_STRUCT ? complete : type;
}

const struct type *type_builtin(const struct kernel *kernel, struct bytes spelling)
{
	struct integer_kind kind;

	if (bytes_equal(spelling, bytes_of_string("char")))
		return type_char(kernel);
	if (!integer_kind_named(spelling, kernel->target.word_size, &kind))
		return NULL;
	return kind.is_bool ? &type_bool : type_integer(kind.size, kind.is_signed);
}

static const struct type *from_btf(struct kernel *kernel, uint32_t id, unsigned levels)
{
	struct btf_shape shape = btf_index_shape(kernel->btf, id);

	switch (levels < MAX_BTF_LEVELS ? shape.kind : BTF_SHAPE_UNKNOWN) {
	case BTF_SHAPE_VOID:
		return &type_void;
	case BTF_SHAPE_INTEGER:
		return shape.is_bool ? &type_bool : type_integer(shape.size, shape.is_signed);
	case BTF_SHAPE_POINTER:
		return type_pointer(kernel, from_btf(kernel, shape.target, levels + 1));
	case BTF_SHAPE_ARRAY:
		return type_array(kernel, from_btf(kernel, shape.target, levels + 1), shape.size);
	case BTF_SHAPE_STRUCT:
		return type_new(kernel, (struct type){TYPE_STRUCT, .size = shape.size,
						      .tag = shape.name, .btf_id = shape.id});
	default:
		return &type_unknown;
	}
}

const struct type *type_from_btf(struct kernel *kernel, uint32_t id)
{
	return from_btf(kernel, id, 0);
}

const struct type *type_look_up(struct kernel *kernel, enum btf_namespace space, const char *name)
{
	uint32_t id = kernel_btf(kernel) ? btf_index_type(kernel->btf, space, name) : 0;

	return id ? type_from_btf(kernel, id) : NULL;
}

const struct type *type_promote(const struct type *type)
{
	return type->kind == TYPE_INTEGER && type->size < 4 ? type_int() : type;
}

const struct type *type_common(const struct type *a, const struct type *b)
{
	if (a->kind != TYPE_INTEGER || b->kind != TYPE_INTEGER)
		return &type_unknown;
	a = type_promote(a);
	b = type_promote(b);
	if (a->size != b->size)
		return a->size > b->size ? a : b;
	return a->is_signed ? b : a;
}

bool type_equal(const struct type *a, const struct type *b)
{
	for (; a->kind == b->kind && a->target; a = a->target, b = b->target)
		if (a->size != b->size)
			return false;
	if (a->kind == TYPE_STRUCT && b->kind == TYPE_STRUCT)
		return streq(a->tag, b->tag);
	return a == b;
}
