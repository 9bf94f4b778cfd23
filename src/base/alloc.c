#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *or_exit(void *pointer)
{
	if (LIKELY(pointer))
		return pointer;
	fputs("sonde: out of memory\n", stderr);
	_exit(1);
}

void *xmalloc(size_t size)
{
	return or_exit(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
	return or_exit(calloc(MAX(count, 1), MAX(size, 1)));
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
