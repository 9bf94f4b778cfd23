/* Files by build id from the servers in DEBUGINFOD_URLS. Without it nothing is loaded. */
#pragma once

#include "base/build_id.h"

enum debuginfod_part {
	DEBUGINFOD_EXECUTABLE,
	DEBUGINFOD_DEBUG_FILE,
};

/* The path of the downloaded file in new memory, or NULL. */
char *debuginfod_fetch(const struct build_id *id, enum debuginfod_part part);
