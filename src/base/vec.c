#include "base/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	*capacity = MAX(wanted, MAX(*capacity * 2, 4));
	return xreallocarray(items, *capacity, item_size);
}

void *vec_grow_zeroed(void *items, size_t *count, size_t *capacity, size_t wanted, size_t item_size)
{
	if (wanted > *capacity)
		items = vec_grow(items, capacity, wanted, item_size);
	memset((char *)items + *count * item_size, 0, (wanted - *count) * item_size);
	*count = wanted;
	return items;
}
