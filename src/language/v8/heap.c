#include "language/v8/heap.h"

enum { LARGEST_ARRAY = 16 << 20, MOST_MAPS = 4096 };

void v8_heap_free(struct v8_heap *heap)
{
	map_free(&heap->instance_types);
}

v8_tagged v8_peek(struct v8_heap *heap, v8_tagged pointer, size_t offset)
{
	return v8_is_pointer(pointer) ? target_word(heap->memory, pointer - 1 + offset) : 0;
}

/* The maps of the types that matter are read-only, so they stay where they are. */
static uint16_t instance_type_of(struct v8_heap *heap, v8_tagged map)
{
	const union map_value *known = map_find(&heap->instance_types, map);
	struct v8_object object;

	if (known)
		return (uint16_t)known->number;
	if (!v8_is_pointer(map) ||
	    !target_read(heap->memory, map - 1, object.head, V8_MAP_INSTANCE_TYPE + 4))
		return V8_INSTANCE_TYPES;
	uint16_t type = (uint16_t)v8_field32(&object, V8_MAP_INSTANCE_TYPE);
	v8_tagged meta = v8_field(&object, 0);

	/* Only the map of all maps is its own. */
	if (type >= V8_INSTANCE_TYPES || !meta || v8_peek(heap, meta, 0) != meta)
		return V8_INSTANCE_TYPES;
	if (heap->instance_types.count < MOST_MAPS)
		map_slot(&heap->instance_types, map)->number = type;
	return type;
}

static enum v8_type type_of(const struct v8_heap *heap, uint16_t instance_type)
{
	return instance_type < V8_INSTANCE_TYPES ? heap->layout->types[instance_type] : V8_OTHER;
}

enum v8_type v8_type_of_map(struct v8_heap *heap, v8_tagged map)
{
	return type_of(heap, instance_type_of(heap, map));
}

enum v8_type v8_read(struct v8_heap *heap, v8_tagged pointer, struct v8_object *object)
{
	*object = (struct v8_object){.self = pointer};
	if (!v8_is_pointer(pointer) ||
	    !target_read_some(heap->memory, pointer - 1, object->head, sizeof(object->head)))
		return V8_OTHER;
	object->instance_type = instance_type_of(heap, v8_field(object, 0));
	return object->type = type_of(heap, object->instance_type);
}

bool v8_read_part(struct v8_heap *heap, const struct v8_object *object, size_t offset, size_t size,
		  struct buf *to)
{
	if (size > LARGEST_ARRAY)
		return false;
	if (offset + size <= sizeof(object->head))
		buf_put(to, object->head + offset, size);
	else if (target_read(heap->memory, object->self - 1 + offset, buf_reserve(to, size), size))
		to->size += size;
	else
		return false;
	return true;
}

bool v8_read_array(struct v8_heap *heap, v8_tagged pointer, enum v8_type type, struct buf *items)
{
	struct v8_object array;

	items->size = 0;
	if (v8_read(heap, pointer, &array) != type)
		return false;
	size_t length = (uint32_t)v8_smi(v8_field(&array, V8_ARRAY_LENGTH));

	return v8_read_part(heap, &array, V8_ARRAY_DATA, length * (type == V8_FIXED_ARRAY ? 8 : 1),
			    items);
}
