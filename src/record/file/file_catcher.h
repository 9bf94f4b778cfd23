/*
 * Opens each file that the target maps, at once and through the process's own view, on a thread of
 * its own. A moment later the path may lead to another build, or the mount namespace may be gone.
 */
#pragma once

#include "base/error.h"
#include "event/event.h"

struct file_catcher *file_catcher_new(struct error *err);
void file_catcher_free(struct file_catcher *catcher);

/*
 * Gives a mapping without a build id its file's stamp, and says whether it did. The kernel has just
 * used that inode, so this is quick.
 */
bool file_catcher_stamp(uint32_t pid, struct mmap_event *mmap);

/* Does no I/O, and does not wait for any. */
void file_catcher_request(struct file_catcher *catcher, uint32_t pid,
			  const struct mmap_event *mmap);

/*
 * Waits for the requests so far, and returns a descriptor of the mapping's very file for the
 * caller to close. -1 if it could not be had, or was taken before.
 */
int file_catcher_take(struct file_catcher *catcher, const struct mmap_event *mmap);

/* Forgets the files that were taken, and catches them again when they are next mapped. */
void file_catcher_forget(struct file_catcher *catcher);
