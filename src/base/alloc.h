/*
 * Allocation that cannot fail: without memory the process ends with status 1. A size that comes
 * from input must therefore be checked against the input's length first.
 */
#pragma once

#include <stdlib.h>

#include "base/common.h"

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
/* For a hash table: a fresh page that is read and then written would fault twice. */
void *xcalloc_table(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *string) __attribute__((returns_nonnull));
char *xstrndup(const char *string, size_t limit) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));

/* Gives back the whole pages within a block. They read as zeroes from then on. */
void discard_pages(void *block, size_t size);

#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

static inline void free_pointee(void *pointer)
{
	free(*(void **)pointer);
}

#define SCOPED_FREE SCOPED(free_pointee)
