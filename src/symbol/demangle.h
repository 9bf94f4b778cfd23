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

/* Rust's legacy mangling calls every closure this. Its signature adds '#' and a part of its hash.
 */
#define RUST_CLOSURE "::{{closure}}"
