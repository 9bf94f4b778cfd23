/* perf.data as a source of events: a file, a pipe-mode stream or a directory of `--threads`. */
#pragma once

#include "base/input.h"
#include "event/source.h"

/* Takes over the input, also on failure. If it is no perf.data, the error says what it is. */
struct source *perfdata_open(struct input *input, struct error *err);

struct source *perfdata_open_directory(const char *path, struct error *err);
