/* Where this machine tells of memory pressure (PSI). */
#pragma once

#include "base/parse.h"

#define MACHINE_PRESSURE_FILE "/proc/pressure/memory"

/*
 * Appends, for each cgroup that has an account of its own, its path as perf events give it and
 * its file. Appends nothing unless perf events use the version 2 hierarchy.
 */
void pressure_files_of_cgroups(string_list *cgroups, string_list *files);
