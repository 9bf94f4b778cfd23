/*
 * Where the kernel keeps each pfn's `struct page`. The array's base is random and no file of the
 * kernel tells it, so it is learned from pages whose pfn and address are both known.
 */
#pragma once

#include "tracefmt/kernel.h"

/* For a program that will call pages_stride() or pages_address(). */
void pages_want(struct kernel *kernel);

void pages_learn(struct kernel *kernel, uint64_t pfn, uint64_t page);

/* sizeof(struct page), from the evidence or from BTF; 0 if neither tells. */
uint64_t pages_stride(const struct kernel *kernel);

bool pages_address(const struct kernel *kernel, uint64_t pfn, uint64_t *page);

/* To and from the lines of `kernel_variables`. */
void pages_save(const struct kernel *kernel, struct buf *out);
void pages_restore(struct kernel *kernel);
