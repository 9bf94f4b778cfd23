/* The parts of demangle.c. One that fails may have appended some text. */
#pragma once

#include "symbol/demangle.h"

enum {
	/* libiberty's usual limit is 1 KB, which templates pass. It needs 100 bytes of stack each.
	 */
	LONGEST_MANGLED = 8 << 10,

	/* Back references let a short name grow exponentially. */
	LONGEST_DEMANGLED = 256 << 10
};

bool demangle_ada(struct buf *out, const char *mangled);
bool demangle_d(struct buf *out, const char *mangled, enum demangle_form form);
bool demangle_java(struct buf *out, const char *mangled);
bool demangle_ocaml(struct buf *out, const char *mangled, enum demangle_form form);

/* The length of an OCaml name without the number at its end. */
size_t ocaml_length_without_stamp(const char *mangled);
