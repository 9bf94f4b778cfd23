/*
 * Where a recording's records go: one file, a series of parts, or a flight recorder's dumps. Each
 * file can be read alone, since it carries its own description, snapshot and names.
 */
#pragma once

#include <limits.h>

#include "record/perf/capture.h"
#include "run/compaction.h"

/* A file such as /proc/vmstat, to be attached as it is when the events start and when they end. */
struct watched_file {
	const char *path;
	const char *name_at_start, *name_at_end;
};

struct rotation_options {
	const char *output;    /* "-" is standard output */
	int compression_level; /* of zstd; 0 for none */
	bool without_cache;    /* do not copy the sampled programs to the user's cache */
	const struct watched_file *watched_files;
	size_t watched_file_count;

	bool is_dated;         /* the last file too is named OUTPUT.TIME */
	uint64_t part_bytes;   /* a part ends at this size; or 0 */
	uint64_t most_parts;   /* older ones are removed; or 0 */
	uint64_t flight_bytes; /* keep only this much, in memory; or 0 */
};

struct rotation_outcome {
	uint64_t samples, bytes; /* of all parts, or of the last dump */
	uint64_t files;
	uint64_t overwritten;  /* samples that the last dump no longer has */
	char refuge[PATH_MAX]; /* where the file is, if another program took its name; or empty */
};

/* All arguments must outlive it. */
struct rotation *rotation_open(const struct rotation_options *options, struct capture *capture,
			       struct session *session, struct error *err);

/* Call it once the recording has begun: only then does it replace an earlier one. */
bool rotation_publish(struct rotation *rotation, struct error *err);

/* Takes an event and its record. `user_chain_kept` as for symbol_writer_add_sample(). */
bool rotation_put(struct rotation *rotation, const struct resolved_event *resolved,
		  struct bytes record, bool user_chain_kept, struct error *err);

bool rotation_flush(struct rotation *rotation, struct error *err);

void rotation_carry(struct rotation *rotation, struct compaction *compaction);

/* Ends a part and begins the next, or dumps the flight recorder. */
bool rotation_switch(struct rotation *rotation, uint64_t time, struct error *err);

bool rotation_finish(struct rotation *rotation, struct rotation_outcome *outcome,
		     struct error *err);

void rotation_free(struct rotation *rotation);
