/* Everything in a trace.dat of version 6 or 7 but its events, and where those are. */
#pragma once

#include "base/cache.h"
#include "base/decompress.h"
#include "base/error.h"
#include "event/recording.h"
#include "tracedat/clock.h"

struct trace_instance {
	const char *name;  /* "" for the top one */
	const char *clock; /* "" if the file does not say */
	bool has_ticks;    /* its stamps cannot be made nanoseconds */
};

/* The pages of one CPU in one tracefs instance. */
struct ring_extent {
	uint32_t instance; /* an index in the header's list */
	int32_t cpu;
	uint32_t page_size;
	bool compressed;
	bool cut;        /* the file ends before it does */
	uint64_t offset; /* these two stay inside the file */
	uint64_t size;
};

/* Events that the kernel counted as dropped, and that no page tells of. */
struct dropped_events {
	int32_t cpu;
	uint64_t count;
};

struct tracedat_header {
	struct bytes file;
	bool big_endian;
	enum codec codec;
	uint32_t commit_size, data_offset; /* in a page */
	struct trace_clock clock;
	struct bytes cmdlines; /* lines of "pid name" */
	VEC(struct trace_instance) instances;
	const char *clock_option; /* the top instance's clock, or ""; NULL without that option */
	VEC(struct ring_extent) rings;
	VEC(struct dropped_events) dropped;
	VEC(const char *) last_boot_infos; /* each is "INSTANCE:" and that file's text */
	struct bytes modules;              /* /proc/modules, which comes with those */
	VEC(struct cache_entry) cached;    /* large sections in unpacked form */
	const char *damage; /* what is wrong with a header that can still be used, or NULL */
};

/* `file` must outlive `recording`, which is filled. Free the header after a failure too. */
bool tracedat_header_read(struct tracedat_header *header, struct recording *recording,
			  struct bytes file, struct error *err);
void tracedat_header_free(struct tracedat_header *header);
