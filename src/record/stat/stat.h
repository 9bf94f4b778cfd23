/* Counts events on a target, from start to end or interval by interval. */
#pragma once

#include "event/counts.h"
#include "record/events/event_list.h"
#include "record/host/target.h"
#include "record/host/workload.h"

struct stat_options {
	const struct target *target;
	char *const *command; /* or NULL */
	bool no_inherit, all_user, all_kernel;
	uint64_t delay_ns;
	uint64_t timeout_ns;     /* 0: none */
	uint64_t interval_ns;    /* 0: none */
	uint64_t interval_count; /* stop after so many; 0: never */

	/* Gets each interval's own counts, and when it ended. Returns whether to go on. */
	bool (*on_interval)(void *context, const struct counts *counts, const char *omission,
			    uint64_t time_ns);
	void *context;
};

struct stat_outcome {
	struct counts counts;
	const char *omission; /* which tasks they lack, and after a semicolon why; or NULL */
	struct workload_end command;
	bool interrupted;
};

/*
 * Ends with the command or the attached tasks, at a time limit, or at Ctrl-C, SIGTERM or SIGHUP.
 * Those signals stay blocked afterwards, so that one between two runs ends the second. Fails if
 * the command cannot start or all counting is forbidden. Free the counts either way.
 */
bool stat_run(const struct stat_options *options, struct event_list *events,
	      struct stat_outcome *outcome, struct error *err);
