/*
 * The file that a recording goes to. It is made under another name and takes its own only once
 * the recording has begun, so that a mistyped command costs no earlier recording.
 */
#pragma once

#include "base/error.h"

struct output_file {
	int fd;
	bool is_stream; /* standard output, a FIFO or a device: it cannot seek */
	char *path, *temporary_path;
};

/* "-" is standard output. A new file has mode 0600. */
bool output_file_open(struct output_file *file, const char *path, struct error *err);

/* Gives it its name. A file that had that name becomes NAME.old. */
bool output_file_publish(struct output_file *file, struct error *err);

/* Names it NAME.YYYYmmddHHMMSScc, as perf does, whether or not it has been published. */
bool output_file_publish_dated(struct output_file *file, struct error *err);

/* Removes it if it was never published. */
void output_file_close(struct output_file *file);
