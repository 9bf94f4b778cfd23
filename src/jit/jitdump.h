/*
 * Reads jit-PID.dump, which may still be growing. The format is in Linux's
 * tools/perf/Documentation/jitdump-specification.txt.
 */
#pragma once

#include "base/buf.h"
#include "base/map.h"
#include "base/vec.h"
#include "event/jit_function.h"

/* Where the records of one function are in the file; 0 for none. */
struct jitdump_records {
	uint64_t load, lines, unwinding;
};

/* All zeroes has read nothing. */
struct jitdump {
	uint64_t offset; /* of the next record; 0 until the header is read */
	bool big_endian;
	bool counts_cycles; /* its times are the CPU's time-stamp counter, not CLOCK_MONOTONIC */
	uint32_t line_bias; /* by which its lines' addresses are too high */
	struct jitdump_records next;
	VEC(struct jitdump_records) loaded;
	struct map by_code_index; /* an index in `loaded`, for moves */
	uint64_t moved_bytes;
};

/* A JIT maps its dump as code, so that recorders see it. */
bool jitdump_is_path(const char *path);

/* Reports the functions that are new since the previous call, with the dump's times as `since`. */
void jitdump_follow(struct jitdump *dump, int fd, jit_function_fn *report, void *context);

void jitdump_free(struct jitdump *dump);
