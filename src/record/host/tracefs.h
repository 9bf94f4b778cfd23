/* Access to tracefs through a directory descriptor, whether or not it is mounted. */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/parse.h"

/*
 * Returns a descriptor of its root, or -1. If it is not mounted, root gets a mount that is attached
 * nowhere: no process sees it, and it goes away with the descriptor.
 */
int tracefs_open(struct error *err);

/* These take a path below `root`, and fail with errno set. */
bool tracefs_read(int root, const char *path, struct buf *out);
bool tracefs_append(int root, const char *path, const char *text);

/* Appends the names of the folders in `path` that match `glob`, sorted. */
bool tracefs_folders(int root, const char *path, const char *glob, string_list *names);

/* For an instance or a system of probes. The caller frees it. */
char *tracefs_unique_name(const char *prefix);

/*
 * Something made in tracefs outlives its maker. A janitor is a process that calls `undo` when it
 * is dismissed, or when this process dies, even by SIGKILL.
 */
struct tracefs_janitor {
	int pid, leash;
};

/* `undo` runs after a fork, on the memory as it is now, and is repeated while it returns false. */
bool tracefs_janitor_start(struct tracefs_janitor *janitor, int root,
			   bool (*undo)(int root, const char *what), const char *what);

/* Waits until it has cleaned up. */
void tracefs_janitor_dismiss(struct tracefs_janitor *janitor);
