/* Describes, in side-band records, what was there before the recording began. */
#pragma once

#include "base/parse.h"
#include "record/host/side_band.h"

/* The process's threads, their names and its mappings. Nothing if it is gone. */
void synthesize_process(struct side_band writer, uint32_t pid, bool with_data_mappings);

/* Where the kernel and its modules are. False if their addresses are hidden from this user. */
bool synthesize_kernel(struct side_band writer, string_list *modules);

/* The modules that are not yet `known`. Returns the lowest start of any above `floor`. */
uint64_t synthesize_modules(struct side_band writer, string_list *known, uint64_t floor);

void synthesize_cgroups(struct side_band writer);
