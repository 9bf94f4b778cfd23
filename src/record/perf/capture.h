/*
 * A running measurement as a live source of events. It owns the command, the counters, the rings
 * and a thread that drains them; live/loop.h runs it. The source ends with the command or the
 * attached tasks, after the duration, or at SIGINT, SIGTERM or SIGHUP.
 */
#pragma once

#include "event/source.h"
#include "record/events/sampling.h"
#include "record/host/file_catcher.h"
#include "record/host/jit_follower.h"
#include "record/host/side_band.h"
#include "record/host/workload.h"
#include "record/perf/aux_capture.h"
#include "record/perf/counters.h"

struct capture_options {
	struct target target;
	char *const *command; /* or NULL */
	bool command_stdout_to_stderr;
	struct sampling_options sampling;
	struct aux_options aux;
	uint64_t delay_ns, duration_ns; /* 0 for none */
	uint64_t backlog_bytes;         /* 0 for the default */
	notice_fn *notice;
	const string_list
		*command_line; /* sonde's own, from which readers tell the scope; or NULL */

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
	bool gave_up_cpu; /* one came online, and could not be recorded at all */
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

/* When the events were stopped, on their clock. Ask once the source has ended. */
uint64_t capture_end_time(const struct capture *capture);

/* For appending records to `out` that fit the capture's events. */
struct side_band capture_side_band(const struct capture *capture, struct buf *out);

const struct counter_set *capture_counters(const struct capture *capture);
struct aux_capture *capture_aux(const struct capture *capture);
struct file_catcher *capture_catcher(const struct capture *capture);
struct jit_follower *capture_jit(const struct capture *capture);

/* Also ends the command, if it still runs. Takes NULL. */
void capture_close(struct capture *capture, struct capture_outcome *outcome);
