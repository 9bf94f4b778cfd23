#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fatal.h"

enum { HUGE_PAGE = 2 << 20, SMALLEST_POPULATED = 32 << 10 };

static void *or_exit(void *pointer)
{
	if (LIKELY(pointer))
		return pointer;
	fatal("out of", "memory");
}

/* For the whole units within the block. It is only advice, so a kernel may refuse it. */
static void *advise(void *block, size_t size, uintptr_t unit, int advice)
{
	uintptr_t start = ALIGN_UP((uintptr_t)block, unit);

	if (UNLIKELY(start + unit <= (uintptr_t)block + size))
		madvise((void *)start, ((uintptr_t)block + size - start) / unit * unit, advice);
	return block;
}

void *xmalloc(size_t size)
{
	return or_exit(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
	void *block = or_exit(calloc(MAX(count, 1), MAX(size, 1)));

	return advise(block, count * size, HUGE_PAGE, MADV_HUGEPAGE);
}

void *xcalloc_table(size_t count, size_t size)
{
	size_t bytes = count * size;
	void *table = NULL;

	if (posix_memalign(&table, bytes < HUGE_PAGE ? 64 : HUGE_PAGE, bytes))
		or_exit(NULL);
	if (bytes >= SMALLEST_POPULATED)
		advise(advise(table, bytes, HUGE_PAGE, MADV_HUGEPAGE), bytes,
		       (uintptr_t)getpagesize(), MADV_POPULATE_WRITE);
	return memset(table, 0, bytes);
}

void discard_pages(void *block, size_t size)
{
	if (size >= SMALLEST_POPULATED)
		advise(block, size, (uintptr_t)getpagesize(), MADV_DONTNEED);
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
