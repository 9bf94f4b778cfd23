/* The C side of perf's Python interface. */
#pragma once

#include "output/script/script.h"

/* The program that `python3 -c` runs. It reads this printer's rows from descriptor 3. */
extern const char asset_python_runner_py[];

struct script_printer *script_python_new(struct session *session, struct sink *sink);

/* A script to start from is this text, and then a handler for each tracepoint. */
extern const char python_starter_preamble[];
void python_starter_put_handler(struct buf *out, const struct trace_format *format);
