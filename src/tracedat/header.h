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

/* options.c */

/* In version 7, a section has the id of the option that points to it. */
enum option_id {
	OPTION_DONE,
	OPTION_DATE,
	OPTION_CPU_STATS,
	OPTION_BUFFER,
	OPTION_TRACE_CLOCK,
	OPTION_UNAME,
	OPTION_HOOK,
	OPTION_OFFSET,
	OPTION_CPU_COUNT,
	OPTION_VERSION,
	OPTION_PROC_MAPS,
	OPTION_TRACE_ID,
	OPTION_TIME_SHIFT,
	OPTION_GUEST,
	OPTION_TSC_TO_NS,
	OPTION_STRINGS,
	OPTION_HEADERS,
	OPTION_FTRACE_FORMATS,
	OPTION_EVENT_FORMATS,
	OPTION_KALLSYMS,
	OPTION_PRINTK,
	OPTION_CMDLINES,
	OPTION_BUFFER_TEXT,
	OPTION_BTF,
	OPTION_LAST_BOOT_INFO,
	OPTION_MODULES,
};

/* The chosen one in a list such as "local [global] counter"; "" if there is none. */
const char *tracedat_clock_name(struct recording *recording, struct cursor *list);

/* Takes in an option about the clock, the machine or the recorder, and counts an unknown one. */
void tracedat_option_apply(struct tracedat_header *header, struct recording *recording, uint16_t id,
			   struct cursor *option);

/* last_boot.c */

/*
 * Moves the recording's kallsyms and printk formats to where they were in the boot of its events,
 * and drops what cannot be placed there. Does nothing if all events are of the current boot.
 */
void last_boot_apply(const struct tracedat_header *header, struct recording *recording);
