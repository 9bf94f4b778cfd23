/* The command to measure. It is forked first and held, so that events can be opened on it. */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "base/error.h"

/* What became of it. All zeroes without a command. */
struct workload_end {
	const char *name;
	pid_t pid;
	int status;          /* 0 if our SIGTERM ended it, or if it still runs */
	bool was_terminated; /* it was sent that signal */
	pid_t survivor;      /* itself or one of its offspring, which runs all the same; or 0 */
};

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

/* Waits for its end. False if a signal asks sonde to end first; an earlier one does not count. */
bool workload_await(struct workload *workload);

/*
 * If it still runs it is sent SIGTERM, as are then the processes that it leaves behind, and they
 * get a little time. After Ctrl-C it first gets a second. One that was never started does not run.
 */
struct workload_end workload_finish(struct workload *workload);
