/*
 * A running measurement as a live source of events. It owns the command, the counters, the rings
 * and a thread that drains them; live/loop.h runs it. The source ends with the command or the
 * attached tasks, after the duration, or at SIGINT, SIGTERM or SIGHUP.
 */
#pragma once

#include "event/source.h"
#include "record/events/sampling.h"
#include "record/host/host_watch.h"
#include "record/host/workload.h"
#include "record/perf/accountant.h"
#include "record/perf/wait_watch.h"

struct capture_options {
	struct target target;
	char *const *command; /* or NULL */
	bool command_stdout_to_stderr;
	struct sampling_options sampling;
	struct aux_options aux;
	uint64_t delay_ns, duration_ns; /* 0 for none */
	uint64_t backlog_bytes;         /* 0 for the default */
	bool is_unhurried;              /* nobody watches: events may take a quarter of a second */
	notice_fn *notice;
	const string_list *command_line; /* sonde's own, which tells readers the scope; or NULL */

	/* The source has a SIDE_BAND_MARK for each SIGUSR2, and one this often unless that is 0. */
	bool takes_marks;
	uint64_t mark_every_ns;
};

struct capture_outcome {
	struct workload_end command;
	uint64_t lost;       /* records that found no room in a ring */
	bool lost_uncounted; /* and likely more, which the kernel has not counted */
	uint64_t dropped;    /* samples that found no room in the backlog */
	size_t ring_bytes;
	struct aux_outcome aux;
	struct span_losses spans;
	bool gave_up_cpu; /* one came online, and could not be recorded at all */
};

/* Others only read it. The last part is the draining thread's. */
struct capture {
	const struct capture_options *options;
	struct event_list *events;
	struct workload workload;
	struct ring_set rings;
	struct counter_set counters;
	struct aux_capture *aux;
	struct programs *programs; /* NULL without BPF */
	struct backlog backlog;
	struct drain drain;
	struct accountant *accountant;
	struct host_watch watch;
	struct wait_watch waits;
	struct counter_options opening;
	VEC(struct counter_set) late_counters; /* by CPU, of those that came online later */
	bool gave_up_cpu;
	number_list cpus;

	int signal_fd, stop_fd;
	pthread_t thread;
	bool is_draining, wants_snapshot;
	uint64_t start_time; /* when samples begin; on clock_now_ns() */
	bool is_sampling;    /* or still in the delay */
	uint64_t next_mark;
	uint64_t last_woken; /* by a ring or a signal */
	uint64_t end_time;   /* on the events' clock, once the source has ended */
};

/*
 * Both arguments must outlive the capture, which completes the events' attrs. Call it before
 * other threads are started: it holds the signals that end it, for good.
 */
struct capture *capture_open(const struct capture_options *options, struct event_list *events,
			     struct error *err);

/* Once only. The source must be closed before the capture is. */
struct source *capture_source(struct capture *capture, struct error *err);

/* Starts the events and the command. */
bool capture_start(struct capture *capture, struct error *err);

/* For appending records to `out` that fit the capture's events. */
struct side_band capture_side_band(const struct capture *capture, struct buf *out);

/* Also ends the command, if it still runs. Takes NULL. */
void capture_close(struct capture *capture, struct capture_outcome *outcome);
