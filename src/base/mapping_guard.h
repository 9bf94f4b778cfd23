/*
 * Stands between the process and its mapped files, which anyone may truncate or overwrite. When one
 * changes, the process ends with a message and status 1, in place of a signal or a wrong result. A
 * file that only grows has not changed. Signals belong to the process, and so does this state.
 */
#pragma once

#include "base/common.h"

/* For file_map() and file_unmap(). An `address` that is not NULL is a mapping to replace. */
void *mapping_guard_map(int fd, size_t size, const void *address);
void mapping_guard_unmap(const void *address);

/*
 * For a recorder, which must go on. A file that is mapped while this is on does not end the process
 * when it changes: it reads as zeroes from when that is noticed.
 */
void mapping_guard_tolerate(bool is_on);

/*
 * Whether such a file is still what was mapped, and so all that was read from it. Costs one stat().
 * Any other file that has changed ends the process. True of memory that is no mapping.
 */
bool mapping_guard_is_intact(const void *address);

/* Ends the process if a file has changed. Unmapping a file does the same for that one. */
void mapping_guard_check(void);
