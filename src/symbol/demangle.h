/* C++ and Rust names as people write them. */
#pragma once

#include "base/buf.h"

enum demangle_form {
	DEMANGLE_NAME,      /* geo::load */
	DEMANGLE_SIGNATURE, /* geo::load(int) */
};

/* Appends the name. False, with nothing appended, if it is not a mangled one. */
bool demangle(struct buf *out, const char *mangled, enum demangle_form form);
