/* Reads the objects of V8's heap. Any of them may have moved, or died, before or while it does. */
#pragma once

#include "base/buf.h"
#include "base/cursor.h"
#include "base/map.h"
#include "language/memory.h"
#include "language/v8/layout.h"

/* A word of the heap: a small integer, or one more than an object's address. */
typedef uint64_t v8_tagged;

static inline bool v8_is_smi(v8_tagged word)
{
	return !(uint32_t)word;
}

static inline int32_t v8_smi(v8_tagged word)
{
	return (int32_t)(word >> 32);
}

static inline bool v8_is_pointer(v8_tagged word)
{
	return word % 8 == 1 && word > UINT16_MAX && !(word >> 48);
}

/* Of a weak reference too. */
static inline v8_tagged v8_strong(v8_tagged word)
{
	return word & ~(v8_tagged)2;
}

/* Set the first two, and leave the rest zero. */
struct v8_heap {
	const struct v8_layout *layout;
	struct target_memory *memory;
	struct map instance_types; /* by map */
};

struct v8_object {
	v8_tagged self;
	enum v8_type type;
	uint16_t instance_type;
	uint8_t head[V8_HEAD_BYTES]; /* may go on past its end */
};

static inline uint64_t v8_field(const struct v8_object *object, size_t offset)
{
	return load_u64(object->head + offset, host_is_big_endian());
}

static inline uint32_t v8_field32(const struct v8_object *object, size_t offset)
{
	return load_u32(object->head + offset, host_is_big_endian());
}

void v8_heap_free(struct v8_heap *heap);

/* V8_OTHER also if `map` is none. */
enum v8_type v8_type_of_map(struct v8_heap *heap, v8_tagged map);

/* Returns its type: V8_OTHER also if there is no object. */
enum v8_type v8_read(struct v8_heap *heap, v8_tagged pointer, struct v8_object *object);

/* One field, whatever the object is by now. 0 if it cannot be read. */
v8_tagged v8_peek(struct v8_heap *heap, v8_tagged pointer, size_t offset);

/* Likewise: the SharedFunctionInfo of a JSFunction. One that has moved still has it, for a while.
 */
static inline v8_tagged v8_shared_of(struct v8_heap *heap, v8_tagged closure)
{
	return v8_peek(heap, closure, heap->layout->function_shared);
}

/* Appends `size` bytes of an object from `offset` on. */
bool v8_read_part(struct v8_heap *heap, const struct v8_object *object, size_t offset, size_t size,
		  struct buf *to);

/* Replaces `items` by those of a V8_BYTE_ARRAY or V8_FIXED_ARRAY. It is empty after a failure. */
bool v8_read_array(struct v8_heap *heap, v8_tagged pointer, enum v8_type type, struct buf *items);

/* 0 beyond the end. */
static inline v8_tagged v8_item(const struct buf *items, size_t index)
{
	return index < items->size / 8 ? load_u64(items->data + 8 * index, host_is_big_endian())
				       : 0;
}
