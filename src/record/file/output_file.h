/*
 * The file that a recording goes to. It is made under another name and takes its own only once
 * the recording has begun, so that a mistyped command costs no earlier recording. While it is open
 * it is marked as busy, and no other command of sonde writes to it.
 */
#pragma once

#include "base/error.h"

struct output_file {
	int fd;
	bool is_stream; /* standard output, a FIFO or a device: it cannot seek */
	char *path, *temporary_path;
};

bool output_is_stream(const char *path);

/*
 * Claims PATH and PATH.old, whether or not they exist, for as long as `*fd` is open. That leaves
 * nothing in the folder. False if another recorder has either. `*fd` may be -1 all the same, where
 * the folder cannot be read or locked.
 */
bool output_claim_name(const char *path, int *fd, struct error *err);

/* "-" is standard output. A new file has mode 0600. */
bool output_file_open(struct output_file *file, const char *path, struct error *err);

/* Gives it its name. A file that had that name becomes NAME.old. */
bool output_file_publish(struct output_file *file, struct error *err);

/* Gives it its name only if no file has that. */
void output_file_publish_if_free(struct output_file *file);

/* Whether it was published, and another program has since moved or removed it. */
bool output_file_is_displaced(const struct output_file *file);

/* Adopts the name that it was moved to. False if it has none, or NAME.old, which will not last. */
bool output_file_follow(struct output_file *file);

/* Names it NAME.YYYYmmddHHMMSScc, as perf does, wherever it is now; even if it was removed. */
bool output_file_publish_dated(struct output_file *file, struct error *err);

/* Removes it if it was never published. */
void output_file_close(struct output_file *file);
