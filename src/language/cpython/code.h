/* Reads code objects and strings from a process, through its open view. */
#pragma once

#include "language/cpython/process.h"

/* By the recipe in layout.h. */
uint32_t cpython_fingerprint(struct cpython_process *process, uint64_t code);

/* Replaces `out` with a `struct cpython_code` and its bytes. False if there is no such object. */
bool cpython_describe(struct cpython_process *process, uint64_t code, uint64_t globals,
		      struct buf *out);

/* Replaces `out` with UTF-8. False if that is no str. */
bool cpython_read_str(struct cpython_process *process, uint64_t str, struct buf *out);
