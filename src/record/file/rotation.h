/*
 * Where a recording's records go: one file, a series of parts, or a flight recorder's dumps. Each
 * file can be read alone, since it carries its own description, scene and names.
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

struct archive_options {
	const char *output;    /* "-" is standard output */
	int compression_level; /* of zstd; 0 for none */
	bool without_cache;    /* do not copy the sampled programs to the user's cache */
	const struct watched_file *watched_files;
	size_t watched_file_count;
	const string_list *command_line; /* sonde's own, for the header */

	bool is_dated;         /* the last file too is named OUTPUT.TIME */
	uint64_t part_bytes;   /* a part ends at this size; or 0 */
	uint64_t most_parts;   /* older ones are removed; or 0 */
	uint64_t flight_bytes; /* keep only this much, in memory; or 0 */
};

struct archive_outcome {
	uint64_t samples, bytes; /* of all parts, or of the last dump */
	uint64_t files;
	uint64_t overwritten;  /* samples that the last dump no longer has */
	char refuge[PATH_MAX]; /* where the file is, if another program took its name; or empty */
};

/* All arguments must outlive it. */
struct archive *archive_open(const struct archive_options *options,
			     const struct capture_options *capture_options,
			     const struct event_list *events, struct capture *capture,
			     struct session *session, struct error *err);

/* Call it once the recording has begun: only then does it replace an earlier one. */
bool archive_publish(struct archive *archive, struct error *err);

/* Takes an event and its record. `user_chain_kept` as for name_keeper_add_sample(). */
bool archive_put(struct archive *archive, const struct resolved_event *resolved,
		 struct bytes record, bool user_chain_kept, struct error *err);

bool archive_flush(struct archive *archive, struct error *err);

void archive_carry(struct archive *archive, struct compaction *compaction);

/* Ends a part and begins the next, or dumps the flight recorder. */
bool archive_turn(struct archive *archive, uint64_t time, struct error *err);

bool archive_finish(struct archive *archive, uint64_t time, struct archive_outcome *outcome,
		    struct error *err);

void archive_free(struct archive *archive);
