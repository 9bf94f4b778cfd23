/* The hierarchy of cgroups that perf events use. */
#pragma once

/* Where it is mounted, in new memory; NULL if nowhere. */
char *cgroup_root(void);

/* `path` is the folder's below the top of the walk, and "/" for that itself. */
typedef void cgroup_fn(void *context, const char *folder, const char *path);

/* Visits the folder `top`, or with NULL the root, and each cgroup below it. */
void cgroup_walk(const char *top, cgroup_fn *visit, void *context);

/*
 * The folder for a path, a container's id, or a whole line of /proc/PID/cgroup such as "0::/a/b".
 * In new memory, or NULL.
 */
char *cgroup_find(const char *name);
