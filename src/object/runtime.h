/* The runtimes whose way of generating code is known. */
#pragma once

/* Of several in one process, the last one counts. */
enum runtime { RUNTIME_OTHER, RUNTIME_PYTHON, RUNTIME_V8, RUNTIME_HOTSPOT };

/* By the short name of a program or library. */
enum runtime runtime_of_image(const char *name);
