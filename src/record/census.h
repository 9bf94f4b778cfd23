/* Describes, in side-band records, what was there before the recording began. */
#pragma once

#include "record/side_band.h"

/* The process's threads, their names and its mappings. Nothing if it is gone. */
void census_process(struct side_band writer, uint32_t pid, bool with_data_mappings);

/* Where the kernel and its modules are. Nothing if their addresses are hidden from this user. */
void census_kernel(struct side_band writer);

void census_cgroups(struct side_band writer);
