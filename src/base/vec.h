/* A growable array. All zeroes is empty; growing moves the items. Arguments are evaluated twice. */
#pragma once

#include "base/alloc.h"

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);
void *vec_grow_zeroed(void *items, size_t *count, size_t *capacity, size_t wanted,
		      size_t item_size);

#define vec_reserve(vec, wanted)                                                          \
	(LIKELY((wanted) <= (vec)->capacity)                                              \
		 ? (void)0                                                                \
		 : (void)((vec)->items = vec_grow((vec)->items, &(vec)->capacity, wanted, \
						  sizeof(*(vec)->items))))

#define vec_push(vec, ...)                                                               \
	(vec_reserve(vec, (vec)->count + 1), (vec)->items[(vec)->count] = (__VA_ARGS__), \
	 (void)(vec)->count++)

/* The item at `index`, after zeroed items were added to reach it: a side table for dense ids. */
#define vec_slot(vec, index)                                                                     \
	(LIKELY((size_t)(index) < (vec)->count)                                                  \
		 ? (void)0                                                                       \
		 : (void)((vec)->items =                                                         \
				  vec_grow_zeroed((vec)->items, &(vec)->count, &(vec)->capacity, \
						  (size_t)(index) + 1, sizeof(*(vec)->items))),  \
	 &(vec)->items[index])

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_each(item, vec)                                    \
	for (__typeof__((vec)->items + 0) item = (vec)->items; \
	     item && item < (vec)->items + (vec)->count; item++)

#define vec_sort(vec, compare)                                                                \
	((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) \
			  : (void)0)

#define vec_free(vec) \
	(free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

/* For a local vector, whose first member is what there is to free. */
#define SCOPED_VEC SCOPED_FREE
