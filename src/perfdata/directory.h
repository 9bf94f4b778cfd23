/* The files beside the header file "data" of `perf record --threads` or `--kcore`. */
#pragma once

#include "perfdata/state.h"

/* After the header is read. `folder` is NULL unless the user named one. */
bool directory_add_parts(struct reader *reader, const char *folder, struct error *err);
