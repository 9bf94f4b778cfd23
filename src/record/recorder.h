/*
 * Makes a recording: runs a capture through a session, which orders and unwinds, and writes a
 * perf.data that carries the names of its addresses.
 */
#pragma once

#include "record/capture.h"

/* A file such as /proc/vmstat, to be attached as it is when the events start and when they end. */
struct watched_file {
	const char *path;
	const char *name_at_start, *name_at_end;
};

struct recorder_options {
	struct capture_options capture;
	const char *output;    /* "-" is standard output */
	int compression_level; /* of zstd; 0 for none */
	bool without_cache;    /* do not copy the sampled programs to the user's cache */
	const struct watched_file *watched_files;
	size_t watched_file_count;
	const string_list *command_line; /* sonde's own, for the header */
};

struct recorder_outcome {
	bool missed_cpu; /* one came online while whole CPUs were recorded */
	struct capture_outcome capture;
	uint64_t samples, bytes;
	uint64_t throttles;
	uint64_t lost_samples; /* that the kernel or the hardware could not take */
	uint64_t samples_by_end[STACK_END_COUNT]; /* of those that were unwound while recording */
	uint32_t stack_bytes;                     /* the size of their stack copy */
};

/* Blocks until the capture ends. After a failure, what was written is still readable. */
bool recorder_run(const struct recorder_options *options, struct event_list *events,
		  struct recorder_outcome *outcome, struct error *err);
