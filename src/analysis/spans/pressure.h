/*
 * Memory pressure (PSI) beside the spans. The kernel counts the time in which any task was stalled
 * for memory, also where no tracepoint fires: the sleep that memory.high imposes, the wait before
 * direct reclaim, and reading back what was evicted. It averages that over the busy CPUs, so it is
 * never more than the time that all stalls cover, and what it has beyond the spans is unexplained.
 */
#pragma once

#include "analysis/spans/reclaim.h"

/* The machine's; a cgroup's have its path after these. */
#define ATTACHMENT_PRESSURE_START "memory-pressure-start"
#define ATTACHMENT_PRESSURE_END "memory-pressure-end"

/* The spans that the kernel counts as pressure. All zeroes is empty. */
struct stall_times {
	VEC(struct stall_time) times;
};

/* Give it every span, whichever are shown. It keeps their cgroups' names by reference. */
void stall_times_add(struct stall_times *stalls, const struct reclaim_span *row);

struct pressure_check {
	const struct stream *stream;
	const char *cgroup; /* NULL for the machine */
	uint64_t stalled;   /* by the kernel's account, or RECLAIM_UNKNOWN */
	uint64_t explained; /* the time that whole spans cover, each moment once; or unknown */
	bool has_strangers; /* the account takes in tasks or CPUs that were not recorded */
};

typedef VEC(struct pressure_check) pressure_checks;

/* For each recording: at most `limit` cgroups, the most stalled first, and then the machine. */
void pressure_check(const struct session *session, const struct stall_times *stalls, size_t limit,
		    pressure_checks *checks);

/* The least that it can be; RECLAIM_UNKNOWN where the kernel's account does not tell. */
uint64_t pressure_unexplained(const struct pressure_check *check);

/* Whose account it is. It replaces what `name` held. */
const char *pressure_name(const struct pressure_check *check, const struct session *session,
			  struct buf *name);

#define PRESSURE_CAVEAT \
	"The kernel averages over CPUs, so with several stalled tasks more may be unexplained"

/* Why a check has no `stalled`, in a few words. */
const char *pressure_why_unknown(const struct session *session);
