/* The two printers behind perf's Python interface. */
#pragma once

#include "output/script/script.h"

/* The program that `python3 -c` runs. It reads the first printer's rows from descriptor 3. */
extern const char asset_python_runner_py[];

struct script_printer *script_python_new(struct session *session, struct sink *sink);

/* Prints a script with a handler for each tracepoint that it saw. */
struct script_printer *script_starter_new(struct sink *sink);
