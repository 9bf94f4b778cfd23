/*
 * "caml", the path of the module, a separator, the function, and a number that makes it unique.
 * The separator is "__" until OCaml 5.0 and "." since. Any unusual character is "$" and its code.
 */
#include <ctype.h>
#include <stdlib.h>

#include "symbol/demangle.h"

#define PREFIX "caml"

size_t ocaml_length_without_stamp(const char *mangled)
{
	const char *stamp = strrchr(mangled, '_');

	if (!stamp || !stamp[1] || stamp[1 + strspn(stamp + 1, "0123456789")])
		return strlen(mangled);
	return (size_t)(stamp - mangled);
}

bool looks_like_ocaml(const char *name)
{
	if (!starts_with(name, PREFIX) || !isupper((unsigned char)name[strlen(PREFIX)]))
		return false;
	if (name[ocaml_length_without_stamp(name)])
		return strstr(name, "__") || strchr(name, '.');
	return ends_with(name, "__entry") || ends_with(name, ".entry");
}

bool demangle_ocaml(struct buf *out, const char *mangled, enum demangle_form form)
{
	if (!looks_like_ocaml(mangled))
		return false;
	const char *dot = strchr(mangled, '.');
	const char *end = mangled + (form == DEMANGLE_NAME ? ocaml_length_without_stamp(mangled)
							   : strlen(mangled));

	for (const char *at = mangled + strlen(PREFIX); at < end; at++) {
		if (starts_with(at, "__") && at + 2 < end && (!dot || at < dot)) {
			buf_putc(out, '.');
			at++;
		} else if (*at == '$' && isxdigit((unsigned char)at[1]) &&
			   isxdigit((unsigned char)at[2]) && !starts_with(at, "$00")) {
			buf_putc(out, (char)strtol((char[]){at[1], at[2], 0}, NULL, 16));
			at += 2;
		} else {
			buf_putc(out, *at);
		}
	}
	return true;
}
