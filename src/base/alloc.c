#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void *or_exit(void *pointer)
{
	if (LIKELY(pointer))
		return pointer;
	fputs("sonde: out of memory\n", stderr);
	_exit(1);
}

/* Large blocks are tables that are probed at random: huge pages save faults and TLB misses. */
static void *with_huge_pages(void *block, size_t size)
{
	const uintptr_t huge_page = 2 << 20;
	uintptr_t start = ALIGN_UP((uintptr_t)block, huge_page);

	if (UNLIKELY(start + huge_page <= (uintptr_t)block + size))
		madvise((void *)start, ((uintptr_t)block + size - start) / huge_page * huge_page,
			MADV_HUGEPAGE);
	return block;
}

void *xmalloc(size_t size)
{
	return or_exit(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
	return with_huge_pages(or_exit(calloc(MAX(count, 1), MAX(size, 1))), count * size);
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return or_exit(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

char *xstrdup(const char *string)
{
	return or_exit(strdup(string));
}

char *xstrndup(const char *string, size_t limit)
{
	return or_exit(strndup(string, limit));
}

char *xasprintf(const char *format, ...)
{
	char *text;
	va_list args;

	va_start(args, format);
	int length = vasprintf(&text, format, args);
	va_end(args);
	return or_exit(length < 0 ? NULL : text);
}
