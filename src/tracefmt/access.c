#include "tracefmt/access.h"

#include "tracefmt/integer_names.h"

static struct node *mark(struct node *node, const struct trace_format *format,
			 const struct trace_field *field)
{
	node->varies = true;
	node->field = (uint32_t)(field - format->fields) + 1;
	return node;
}

const struct node *access_field_word(struct kernel *kernel, const struct trace_format *format,
				     const struct trace_field *field)
{
	const struct type *type = type_integer(field->size, field->is_signed && !field->is_dynamic);
	struct node *node = node_new(kernel, NODE_FIELD, type, NULL, 0);

	node->offset = field->offset;
	return mark(node, format, field);
}

const struct node *access_field(struct kernel *kernel, const struct trace_format *format,
				const struct trace_field *field, const struct type *declared)
{
	if (field->is_dynamic || field->kind == TRACE_FIELD_NUMBER ||
	    field->kind == TRACE_FIELD_POINTER) {
		const struct node *word = access_field_word(kernel, format, field);
		bool keeps_type = declared->kind == TYPE_STRUCT ||
				  (declared->kind == TYPE_POINTER && declared->size == field->size);

		return keeps_type && !field->is_dynamic ? node_retype(kernel, word, declared)
							: word;
	}

	const struct type *element = type_complete(kernel, declared);
	uint64_t end = field->size ? (uint64_t)field->offset + field->size : OPEN_END;
	struct node *node =
		node_new(kernel, NODE_CONSTANT,
			 type_array(kernel, element, field->size / MAX(element->size, 1)), NULL, 0);

	node->value = value_object(VALUE_IN_RECORD, field->offset, end);
	return mark(node, format, field);
}

/* The variables that formats name. BTF describes none of them. */
static const struct type *variable_type(struct kernel *kernel, const char *name)
{
	struct bytes word = bytes_of_string(name);

	if (is_one_of(word, "vmemmap_base page_offset_base vmalloc_base vmemmap_start_pfn jiffies "
			    "kernel_map.page_offset"))
		return type_ulong(kernel);
	if (is_one_of(word, "vmemmap mem_map"))
		return type_pointer(kernel, type_struct(kernel, "page", SIZE_UNKNOWN));
	if (is_one_of(word, "memstart_addr"))
		return type_integer(8, true);
	if (is_one_of(word, "pgtable_l4_enabled pgtable_l5_enabled"))
		return &type_bool;
	return is_one_of(word, "p kernel_map") ? &type_unknown : NULL;
}

static const struct node *access_enumerator(struct kernel *kernel, const char *name)
{
	uint64_t value;
	uint32_t id = kernel_btf(kernel) ? btf_index_enumerator(kernel->btf, name, &value) : 0;

	if (!id)
		return NULL;

	const struct type *type = type_from_btf(kernel, id);
	bool fits_int = value <= INT32_MAX || (type->is_signed && value >= (uint64_t)INT32_MIN);

	return node_number(kernel, fits_int ? type_int() : type, value);
}

const struct node *access_name(struct kernel *kernel, const char *name)
{
	const struct type *type = variable_type(kernel, name);
	const struct node *enumerator;
	uint64_t value;

	if (streq(name, "NULL"))
		return node_number(kernel, type_pointer(kernel, &type_void), 0);
	if (streq(name, "true") || streq(name, "false"))
		return node_number(kernel, type_int(), streq(name, "true"));
	if (kernel_variable(kernel, name, &value))
		return node_number(kernel, type ? type : type_ulong(kernel), value);
	if (!type && (enumerator = access_enumerator(kernel, name)))
		return enumerator;
	return node_constant(kernel, type ? type : &type_unknown,
			     (struct value){.kind = VALUE_RELATIVE,
					    .name = intern_add_string(&kernel->names, name)});
}

const struct node *access_pointee(struct kernel *kernel, const struct node *pointer)
{
	if (pointer->kind == NODE_LIST)
		return access_element(kernel, pointer, node_number(kernel, type_int(), 0));
	pointer = node_decay(kernel, pointer);
	if (pointer->type->kind != TYPE_POINTER)
		return node_cast(kernel, pointer, &type_unknown);

	const struct type *type = type_complete(kernel, pointer->type->target);

	/* The value of an array is its address. */
	if (type->kind == TYPE_ARRAY)
		return node_retype(kernel, pointer, type);
	return NODE_OF(kernel, NODE_LOAD, type, pointer);
}

const struct node *access_address(struct kernel *kernel, const struct node *object)
{
	const struct type *type = type_pointer(kernel, object->type);

	if (object->type->kind == TYPE_ARRAY)
		return node_retype(kernel, object, type);
	if (object->kind == NODE_LOAD)
		return node_retype(kernel, object->operands[0], type);
	if (object->kind != NODE_FIELD)
		return node_unknown(kernel, type);

	uint64_t end = (uint64_t)object->offset + object->width / 8;
	struct node *node =
		node_constant(kernel, type, value_object(VALUE_IN_RECORD, object->offset, end));

	node->varies = true;
	node->field = object->field;
	return node;
}

const struct node *access_element(struct kernel *kernel, const struct node *array,
				  const struct node *index)
{
	if (array->kind == NODE_LIST && array->type->kind == TYPE_ARRAY)
		return NODE_OF(kernel, NODE_PICK, array->type->target, array, index);
	return access_pointee(kernel, node_binary(kernel, NODE_ADD, array, index));
}

/* A member of a struct that is held as a number. */
static const struct node *member_of_number(struct kernel *kernel, const struct node *number,
					   uint32_t size, const struct type *type,
					   struct btf_place place)
{
	uint64_t width = place.bit_size ? place.bit_size : UINT64_C(8) * type->size;

	if (!is_integer_size(size) || type->kind == TYPE_ARRAY || !width ||
	    place.bit_offset + width > 8 * size)
		return node_unknown(kernel, type);

	bool is_small = place.bit_size && place.bit_size < 32;
	struct node *node = NODE_OF(kernel, NODE_BITS, is_small ? type_int() : type, number);

	node->width = (uint8_t)width;
	node->is_signed = type->is_signed;
	node->shift = kernel->target.big_endian ? 8 * size - place.bit_offset - node->width
						: place.bit_offset;
	return node;
}

/* The object of type `type` that lies `offset` bytes after the start of `object`. */
static const struct node *object_within(struct kernel *kernel, const struct node *object,
					uint32_t offset, const struct type *type)
{
	const struct node *address = NODE_OF(kernel, NODE_ADD, type_pointer(kernel, type),
					     access_address(kernel, object),
					     node_number(kernel, type_ulong(kernel), offset));

	return access_pointee(kernel, address);
}

static const struct node *member_in_memory(struct kernel *kernel, const struct node *object,
					   const struct type *type, struct btf_place place)
{
	if (!place.bit_size)
		return object_within(kernel, object, place.bit_offset / 8, type);
	if (type->kind != TYPE_INTEGER)
		return node_unknown(kernel, type);

	uint32_t unit_offset = place.bit_offset / 8 / type->size * type->size;

	place.bit_offset -= 8 * unit_offset;
	return member_of_number(kernel, object_within(kernel, object, unit_offset, type),
				type->size, type, place);
}

const struct node *access_member(struct kernel *kernel, const struct node *object, const char *name)
{
	/* A field that is one struct looks like an array of them. */
	if (object->type->kind == TYPE_ARRAY)
		object = access_pointee(kernel, object);

	const struct type *whole = type_complete(kernel, object->type);
	struct btf_place place;

	if (whole->kind == TYPE_UNKNOWN && object->kind == NODE_CONSTANT &&
	    object->value.kind == VALUE_RELATIVE) {
		const char *variable = intern_string(&kernel->names, object->value.name);

		if (!strchr(variable, '.'))
			return access_name(kernel,
					   arena_printf(&kernel->arena, "%s.%s", variable, name));
	}
	if (!whole->btf_id || !btf_index_member(kernel->btf, whole->btf_id, name, &place))
		return node_cast(kernel, object, &type_unknown);

	const struct type *type = type_from_btf(kernel, place.type);

	if (object->kind == NODE_LOAD || object->kind == NODE_FIELD)
		return member_in_memory(kernel, object, type, place);
	return member_of_number(kernel, object, whole->size, type, place);
}
