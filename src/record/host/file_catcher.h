/*
 * Opens each file that the target maps, at once and through the process's own view, on a thread of
 * its own. A moment later the path may lead to another build, or the mount namespace may be gone.
 */
#pragma once

#include "base/error.h"
#include "event/event.h"

bool mapping_is_code_from_file(const struct mmap_event *mmap);

/* For one who cannot wait for the catcher. -1 if it cannot be had. */
int mapped_file_open(uint32_t pid, const struct mmap_event *mmap);

struct file_catcher *file_catcher_new(struct error *err);
void file_catcher_free(struct file_catcher *catcher);

/*
 * Asks for the file, and gives the mapping that file's stamp, or if it has a build id its tag. The
 * kernel has just used the inode, so this is quick. `date` is the mapping's CLOCK_REALTIME, or 0.
 */
void file_catcher_request(struct file_catcher *catcher, uint32_t pid, uint64_t date,
			  struct mmap_event *mmap);

/*
 * Waits for the requests so far, and returns a descriptor of the mapping's very file for the
 * caller to close. -1 if it could not be had, or was taken before.
 */
int file_catcher_take(struct file_catcher *catcher, const struct mmap_event *mmap);

/* Forgets the files that were taken, and catches them again when they are next mapped. */
void file_catcher_forget(struct file_catcher *catcher);
