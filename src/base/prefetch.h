#pragma once

#include "base/common.h"

enum { CACHE_LINE = 64 };

/* Asks for cache lines from `offset` bytes after `base`. They need not be readable. */
static inline void prefetch_lines(const void *base, size_t offset, size_t count)
{
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch((const void *)((uintptr_t)base + offset + i * CACHE_LINE));
}
