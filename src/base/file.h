/* Whole files, read or mapped. */
#pragma once

#include "base/buf.h"
#include "base/error.h"

/* Closes a descriptor unless it is negative, and sets it to -1. */
void close_fd(int *fd);
#define SCOPED_FD SCOPED(close_fd) int

/*
 * Opens a regular file for reading, or returns -1 with errno set. A path from a recording may name
 * a device or a FIFO; this neither opens nor waits for one.
 */
int file_open_regular(const char *path);

/* As that, with a relative path below `folder`. `flags` is 0 or O_NOFOLLOW. */
int file_open_regular_at(int folder, const char *path, int flags);

/* A file without a name: on disk if possible, where it takes no memory. -1 with errno set. */
int file_open_scratch(void);

/* Appends the file to `out`. Works for /proc and /sys, whose sizes lie. */
bool file_read(const char *path, struct buf *out, struct error *err);

/* The same from a descriptor. False with errno set. */
bool file_read_all(int fd, struct buf *out);

/* The file's first line in new memory, or NULL. */
char *file_read_line(const char *path);

/*
 * Maps all of a regular file read-only, under base/mapping_guard.h. The mapping outlives `fd`.
 * False with errno set.
 */
bool file_map(int fd, struct bytes *mapping);
void file_unmap(struct bytes *mapping);

/* False with errno set: to ECANCELED if it was given up (base/ending.h). */
bool file_write_all(int fd, const void *data, size_t size);

/* Tells other processes that a recording is written to it, until `fd` is closed. */
void file_mark_busy(int fd);
bool file_is_marked_busy(int fd);

/* The path that the kernel has for an open file, or "". In new memory. */
char *file_path_of(int fd);

/* What follows the last slash. */
const char *path_basename(const char *path);
