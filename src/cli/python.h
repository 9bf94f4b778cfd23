/* `sonde script -s` and `-g`. Both open the recordings and return the exit status. */
#pragma once

#include "cli/reading.h"

/* Runs the script in the system's python3, so that sonde links no interpreter. */
int python_run_script(struct reading *reading, const char *script, struct operands arguments);

int python_write_starter(struct reading *reading, const char *language);
