/* The start of a perf.data, and the sections that it points to. */
#pragma once

#include "perfdata/state.h"

/*
 * Reads the header of the first part, with a file's attrs and features, and points the part's feed
 * at its records. Damage that can be worked around becomes a gap.
 */
bool header_read(struct reader *reader, struct error *err);
