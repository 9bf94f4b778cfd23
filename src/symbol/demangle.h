/* Names as people write them. */
#pragma once

#include "base/buf.h"

enum demangle_form {
	DEMANGLE_NAME,      /* geo::load */
	DEMANGLE_SIGNATURE, /* geo::load(int): with what tells it from others of that name */
};

/* Most names show their language. These two look like C's, so the caller must know. */
enum language {
	LANGUAGE_EVIDENT, /* C++, Rust, D or Java */
	LANGUAGE_ADA,
	LANGUAGE_OCAML,
};

/* Appends the name. False, with nothing appended, if it is not a mangled one. */
bool demangle_as(struct buf *out, const char *mangled, enum language language,
		 enum demangle_form form);

static inline bool demangle(struct buf *out, const char *mangled, enum demangle_form form)
{
	return demangle_as(out, mangled, LANGUAGE_EVIDENT, form);
}

/* A hash that is the same for all names that DEMANGLE_NAME may make the same; cheap to get. */
uint64_t demangle_family(const char *mangled);

/* Whether the name is mangled as rustc does it, in either way. */
bool looks_like_rust(const char *name);

/* Whether the name has the form that ocamlopt gives to a function. */
bool looks_like_ocaml(const char *name);

/* Every closure's name in Rust's legacy mangling. Its signature adds '#' and part of its hash. */
#define RUST_CLOSURE "::{{closure}}"

/* The rest is for the parts of demangle.c. One that fails may have appended some text. */

enum {
	/* Templates pass libiberty's usual limit of 1 KB. It needs 100 bytes of stack each. */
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
