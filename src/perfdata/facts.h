/* The feature sections that are only for people to read. */
#pragma once

#include "event/recording.h"
#include "perfdata/format.h"

/* False for a feature that sonde does not know. One that makes no sense fails the cursor. */
bool facts_read_feature(struct recording *recording, enum feature id, struct cursor *cursor);
