#include "base/paging.h"

#include <sys/mman.h>

enum { FAULT_AROUND = 64 << 10 };

void pages_release(struct bytes range)
{
	madvise((void *)range.data, range.size, MADV_DONTNEED);
}

void paging_run(struct paging *paging)
{
	/* A fault maps the pages around it too. MADV_POPULATE_READ takes twice as long. */
	vec_each(range, &paging->to_map)
		for (size_t at = 0; at < range->size; at += FAULT_AROUND)
			(void)*(const volatile uint8_t *)(range->data + at);
	vec_each(range, &paging->to_release)
		pages_release(*range);
	paging->to_map.count = paging->to_release.count = 0;
}

void paging_free(struct paging *paging)
{
	vec_free(&paging->to_map);
	vec_free(&paging->passed);
	vec_free(&paging->to_release);
}
