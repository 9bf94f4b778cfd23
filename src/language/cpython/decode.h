/* The encodings of CPython's strings and line tables. They take any bytes. */
#pragma once

#include "base/buf.h"

/* Appends UTF-8 without a NUL in it. `kind` is the bytes for each character: 1, 2 or 4. */
void cpython_decode_str(struct buf *out, struct bytes characters, unsigned kind);

struct cpython_lines {
	unsigned minor;
	struct bytes table; /* co_lnotab in 3.9, and co_linetable after that */
	bool is_cut;
	int32_t first_line;
};

/* `instruction` is as in a sighting. 0 for one that has no line. */
uint32_t cpython_line_of(const struct cpython_lines *lines, int32_t instruction);
