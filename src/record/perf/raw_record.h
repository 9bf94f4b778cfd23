/* The fixed parts of records as they come from our rings, for a glance ahead of the reader. */
#pragma once

#include <linux/perf_event.h>
#include <string.h>

#include "base/common.h"

/* How all our samples start. */
struct sample_head {
	struct perf_event_header header;
	uint64_t id, ip;
	uint32_t pid, tid;
	uint64_t time;
};

/* How a fork or an exit starts. A comm record has its tid in the parent's place. */
struct task_head {
	struct perf_event_header header;
	uint32_t pid, parent_pid, tid, parent_tid;
};

/* How the others' trailer starts. The CPU and the id may follow, a word each. */
struct trailer {
	uint32_t pid, tid;
	uint64_t time;
};

#define READ_AT(type, at) (*(type *)memcpy(&(type){0}, at, sizeof(type)))

static inline struct perf_event_header header_of(struct bytes record)
{
	return READ_AT(struct perf_event_header, record.data);
}

static inline struct trailer trailer_of(struct bytes record, size_t words_after)
{
	return READ_AT(struct trailer,
		       record.data + record.size - sizeof(struct trailer) - 8 * words_after);
}
