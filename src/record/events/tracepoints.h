/*
 * The running kernel's tracepoints: finding them by name, and describing the chosen ones so that
 * their records can be read anywhere.
 */
#pragma once

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"
#include "event/recording.h"

/* Its strings and bytes last as long as the `tracepoints` that gave it. */
struct tracepoint {
	const char *name; /* "system:event" */
	uint64_t id;      /* perf_event_attr.config; set by tracepoints_choose() only */
};

typedef VEC(struct tracepoint) tracepoint_list;

/* Does no I/O. */
struct tracepoints *tracepoints_new(void);

/* Removes the uprobes that were chosen, so their perf events must be closed first. */
void tracepoints_free(struct tracepoints *tracepoints);

/* Appends those that match "system:event", either of which may be a glob, sorted by name. */
bool tracepoints_list(struct tracepoints *tracepoints, const char *pattern, tracepoint_list *found,
		      struct error *err);

/* Appends the `format` file of "system:event". */
bool tracepoints_read_format(struct tracepoints *tracepoints, const char *name, struct buf *out,
			     struct error *err);

/*
 * As tracepoints_list(), for recording them. Also takes "uprobe:PROGRAM:FUNCTION" and
 * "uretprobe:PROGRAM:FUNCTION". If nothing matches, fails with ENOENT as the system error.
 */
bool tracepoints_choose(struct tracepoints *tracepoints, const char *pattern,
			tracepoint_list *found, struct error *err);

/* Whether `pattern` starts a uprobe, whose function may hold colons, commas and spaces. */
bool tracepoint_is_uprobe(const char *pattern);

/* Appends perf.data's TRACING_DATA for all that were chosen, or nothing if none was. */
void tracepoints_describe(struct tracepoints *tracepoints, struct buf *out);

/* Appends what their formats need to print: some of the kernel's types and variables. */
void tracepoints_gather_types(struct tracepoints *tracepoints, struct buf *btf,
			      struct buf *variables);
