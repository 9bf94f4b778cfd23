#pragma once

#include "record/bpf/programs.h"
#include "record/host/side_band.h"

/*
 * Writes the KSYMBOL records of the programs' functions, which were loaded before any event could
 * see it. Without them, one sample in a program would have all of /proc/kallsyms read.
 */
void programs_synthesize_names(const struct programs *programs, const struct side_band *writer);
