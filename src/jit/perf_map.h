/*
 * Reads /tmp/perf-PID.map, whose lines are "START SIZE NAME". Some JITs append to it, and others
 * write it anew. Time and memory follow its text, whatever size it claims.
 */
#pragma once

#include "base/map.h"
#include "event/jit_function.h"

/* Lines up to an offset in the file, and their hash. */
struct perf_map_part {
	uint64_t start, end, hash;
};

/* All zeroes has read nothing. */
struct perf_map {
	struct perf_map_part read, last_line;
	uint64_t inode, size, changed; /* at the previous look */
	bool is_verified;              /* since then, `read` was seen to be as it was */
	bool took_open_line;
	uint64_t next_verification;
	uint32_t version;  /* how often it was written anew */
	struct map listed; /* by start: the version that listed it last, and a hash of its line */
};

/*
 * Reports the functions that are new in the file since the previous call. Unless this is the last,
 * some may be left for the next.
 */
void perf_map_follow(struct perf_map *map, int fd, bool is_last, jit_function_fn *report,
		     void *context);

/* Whether a last line without a newline was left, since its writer may not have finished it. */
static inline bool perf_map_has_more(const struct perf_map *map)
{
	return map->read.end < map->size && !map->took_open_line;
}

void perf_map_free(struct perf_map *map);

/* For a map that is read once. */
void perf_map_read(int fd, jit_function_fn *report, void *context);
void perf_map_parse(struct bytes text, jit_function_fn *report, void *context);
