/* The hierarchy of cgroups that perf events use. */
#pragma once

#include "base/parse.h"

/* `path` is the folder's below the top of the walk, and "/" for that itself. */
typedef void cgroup_fn(void *context, const char *folder, const char *path);

/* Visits the folder `top`, or with NULL the root, and each cgroup below it. */
void cgroup_walk(const char *top, cgroup_fn *visit, void *context);

/*
 * The folder for a path, a container's id, or a whole line of /proc/PID/cgroup such as "0::/a/b".
 * In new memory, or NULL.
 */
char *cgroup_find(const char *name);

#define MACHINE_PRESSURE_FILE "/proc/pressure/memory"

/*
 * Appends, for each cgroup that has an account of its own, its path as perf events give it and
 * its file. Appends nothing unless perf events use the version 2 hierarchy.
 */
void pressure_files_of_cgroups(string_list *cgroups, string_list *files);
