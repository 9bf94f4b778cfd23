/*
 * Where the kernel keeps each pfn's `struct page`. The array's base is random and no file of the
 * kernel tells it, so it is learned from pages whose pfn and address are both known.
 */
#pragma once

#include "tracefmt/kernel.h"

void pages_learn(struct kernel *kernel, uint64_t pfn, uint64_t page);

/* sizeof(struct page), from the evidence or from BTF; 0 if neither tells. */
uint64_t pages_stride(struct kernel *kernel);

bool pages_address(struct kernel *kernel, uint64_t pfn, uint64_t *page);

/* To and from the lines of `kernel_variables`. */
void pages_save(const struct kernel *kernel, struct buf *out);
void pages_restore(struct kernel *kernel);
