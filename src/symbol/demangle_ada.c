#include <ctype.h>

#include "base/alloc.h"
#include "symbol/demangle.h"

/* libiberty's. It returns "<mangled>" for a name that it does not know. */
char *ada_demangle(const char *mangled, int options);

/* It has room for only one attribute such as 'Output or .Finalize, which start with these. */
static bool may_have_several_attributes(const char *mangled)
{
	const char *first = strpbrk(mangled, "SD");

	return first && strpbrk(first + 1, "SD");
}

/* GNAT numbers the second and later overloads, as "put__2", and libiberty drops the number. */
static void put_overload_numbers(struct buf *out, const char *mangled)
{
	for (const char *at = mangled; (at = strstr(at, "__")); at += 2) {
		if (isdigit((unsigned char)at[2])) {
			buf_putc(out, '#');
			buf_put(out, at + 2, strspn(at + 2, "0123456789"));
		}
	}
}

bool demangle_ada(struct buf *out, const char *mangled)
{
	SCOPED_FREE char *bare = xstrndup(mangled, strcspn(mangled, ".@"));
	SCOPED_FREE char *name = may_have_several_attributes(bare) ? NULL : ada_demangle(bare, 0);

	if (!name || *name == '<')
		return false;
	buf_puts(out, name);
	put_overload_numbers(out, bare);
	return true;
}
