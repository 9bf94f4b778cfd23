/*
 * Mapping a file's pages and giving them back costs more than finding its records. So a reader
 * only lists that work, and any thread does it. All zeroes is empty.
 */
#pragma once

#include "base/vec.h"

typedef VEC(struct bytes) page_ranges;

struct paging {
	page_ranges to_map;
	page_ranges passed; /* by the reader, but what it has handed out may still point there */
	page_ranges to_release;
};

void paging_run(struct paging *paging);
void paging_free(struct paging *paging);

/* Gives back the memory behind whole pages of a mapped file. They stay readable. */
void pages_release(struct bytes range);
