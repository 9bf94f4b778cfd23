/* Files by build id from the servers in DEBUGINFOD_URLS. Without it nothing is loaded. */
#pragma once

#include "base/build_id.h"
#include "base/parse.h"

enum debuginfod_part { DEBUGINFOD_EXECUTABLE, DEBUGINFOD_DEBUG_FILE };

/* Call it before any thread starts: libdebuginfod takes its settings from the environment. */
void debuginfod_prepare(void);

/*
 * The path of the downloaded file in new memory, or NULL. A server that fails is not asked again by
 * this process; a sentence about it is added to `failures` that one time.
 */
char *debuginfod_fetch(const struct build_id *id, enum debuginfod_part part, string_list *failures);

/* Whether a file that did not come may still be on a server. */
bool debuginfod_has_failed(void);
