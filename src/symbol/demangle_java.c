/* What a JVMTI agent writes: a class's descriptor, a method's name and the method's descriptor. */
#include "symbol/demangle.h"

static const char *primitive_name(char letter)
{
	static const char letters[] = "BCDFIJSZV";
	static const char *const names[] = {"byte", "char",  "double",  "float", "int",
					    "long", "short", "boolean", "void"};
	const char *found = letter ? strchr(letters, letter) : NULL;

	return found ? names[found - letters] : NULL;
}

/* Takes one type, such as "[Ljava/lang/String;". Returns what follows, or NULL. */
static const char *put_type(struct buf *out, const char *at)
{
	size_t dimensions = strspn(at, "[");

	at += dimensions;
	if (*at == 'L') {
		size_t size = strcspn(++at, ";() ");

		if (!size || at[size] != ';')
			return NULL;
		for (; size; size--, at++)
			buf_putc(out, *at == '/' ? '.' : *at);
	} else if (primitive_name(*at)) {
		buf_puts(out, primitive_name(*at));
	} else {
		return NULL;
	}
	while (dimensions--)
		buf_puts(out, "[]");
	return at + 1;
}

/* Each method is in a file of its own, where no overload shows. So the parameters always stay. */
bool demangle_java(struct buf *out, const char *mangled)
{
	const char *method = put_type(out, mangled);
	const char *first = method ? strchr(method, '(') : NULL;

	if (!first || first == method)
		return false;
	method += strspn(method, ":");
	buf_putc(out, '.');
	buf_put(out, method, (size_t)(++first - method));
	const char *at = first;

	while (at && *at != ')') {
		buf_puts(out, at == first ? "" : ", ");
		at = put_type(out, at);
	}
	buf_putc(out, ')');
	size_t size = out->size;

	at = at ? put_type(out, at + 1) : NULL; /* of the result, which is not shown */
	out->size = size;
	return at && !*at;
}
