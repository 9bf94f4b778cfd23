/* The command to measure. It is forked first and held, so that events can be opened on it. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"

struct workload {
	pid_t pid; /* 0 when there is none */
	const char *name;
	int gate; /* a socket: a byte lets it go, and it answers if it cannot run */
	bool ended;
	int status; /* once it has ended, as a shell would give it */
	struct rusage usage;
};

/*
 * Call this before threads are started, signals are ignored or limits are raised, which the command
 * would inherit. `argv` must outlive the workload.
 */
bool workload_prepare(struct workload *workload, char *const *argv, bool stdout_to_stderr,
		      struct error *err);

/* Lets it go, and returns once its exec has worked or failed. */
bool workload_start(struct workload *workload, struct error *err);

/* Whether it has ended. It is left a zombie, whose accounts can still be read. */
bool workload_has_ended(const struct workload *workload);

/* Whether it has ended. With `wait`, blocks until it has or a signal handler runs. */
bool workload_poll(struct workload *workload, bool wait);

/*
 * Gives it `grace_ns` to end by itself, then sends SIGTERM and waits a little more; an end by that
 * signal counts as status 0. One that was never started ends at once, without running.
 */
void workload_finish(struct workload *workload, uint64_t grace_ns);

/* The signals that may end a measurement: SIGINT, SIGTERM, SIGCHLD, and SIGHUP unless ignored. */
void workload_ending_signals(sigset_t *signals);
