/* What the files that implement record/perf/capture.h share. Nobody else includes this. */
#pragma once

#include "record/host/host_watch.h"
#include "record/perf/accountant.h"
#include "record/perf/capture.h"
#include "record/perf/late_cpus.h"
#include "record/perf/wait_watch.h"

struct capture {
	const struct capture_options *options;
	struct event_list *events;
	struct workload workload;
	struct ring_set rings;
	struct counter_set counters;
	struct aux_capture *aux;
	struct backlog backlog;
	struct drain drain;
	struct accountant *accountant;
	struct host_watch watch;
	struct wait_watch waits;
	struct late_cpus late_cpus;
	number_list cpus;

	int signal_fd, stop_fd;
	pthread_t thread;
	bool is_draining, wants_snapshot;
	uint64_t start_time; /* when samples begin; on clock_now_ns() */
	bool is_sampling;    /* or still in the delay */
	uint64_t next_mark;
	uint64_t end_time; /* on the events' clock */
};
