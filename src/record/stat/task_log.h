/*
 * What the kernel tells of tasks, for a caller that takes no samples: idle events on the tasks send
 * their side-band records to a ring for each CPU. Nothing wakes the reader, so it must look often.
 */
#pragma once

#include "base/cursor.h"
#include "record/perf/ring_set.h"

struct task_log {
	struct ring_set rings;
	number_list cpus; /* a task needs an event on each */
	bool has_lost;    /* some records may be missing */
};

struct task_record {
	uint32_t type; /* PERF_RECORD_* */
	uint16_t misc;
	uint32_t tid; /* of the task that ran */
	uint64_t time;
	uint64_t id; /* of the event that was opened, even where a copy of it was inherited */
	struct cursor body;
};

/* An event that reports nothing until the caller chooses what. */
struct perf_event_attr task_log_attr(void);

/* The rings shrink to what may be locked. Close the log after a failure too. */
bool task_log_open(struct task_log *log, size_t ring_bytes);
void task_log_close(struct task_log *log);

/* False with errno set. */
bool task_log_connect(const struct task_log *log, int fd, uint32_t cpu);

typedef void task_record_fn(void *context, struct task_record record);

/* One ring after another, and so not in time order. */
void task_log_drain(struct task_log *log, task_record_fn *take, void *context);
