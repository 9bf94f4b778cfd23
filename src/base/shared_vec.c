#include "base/shared_vec.h"

char *shared_vec_add_chunk(struct shared_vec *vec, unsigned bits, size_t item_size)
{
	char *chunk = xcalloc((size_t)1 << bits, item_size), *first = NULL;

	if (atomic_compare_exchange_strong(&vec->chunks[bits - SHARED_VEC_FIRST_BITS], &first,
					   chunk))
		return chunk;
	free(chunk);
	return first;
}

void shared_vec_free_chunks(struct shared_vec *vec)
{
	for (size_t i = 0; i < COUNT_OF(vec->chunks); i++)
		free(atomic_exchange(&vec->chunks[i], NULL));
}
