/*
 * The scheduler dates a switch from when it decides on it, and the record comes some microseconds
 * later, once it is done. A wake-up has no such lag. So by the records each sleep is that much too
 * short and each wait after it too long, which adds up in a thread that wakes often. Its accounts
 * tell by how much.
 */
#pragma once

#include "event/event.h"

struct lag_tally {
	uint64_t wakeups, runnable_ns;
	uint64_t accounted_ns; /* the kernel's figure for `runnable_ns` */
};

/* Of one thread. All zeroes is none. */
struct switch_lag {
	struct lag_tally known, unchecked;
	uint64_t unchecked_sleep_ns; /* with the waits for a CPU after them */
	uint64_t behind_ns;          /* what the waits so far are still too long by */
	uint64_t taken_ns;           /* from the waits since the last account */
	uint64_t catch_up_ns;        /* for each wake-up, until the next account */
	uint64_t owed_ns;            /* added to sleeps, and not yet taken from such waits */

	/* From before its first account, which covers nothing. The next one judges these too. */
	uint64_t early_wakeups, early_taken_ns;
};

/* Returns how much to add to a sleep that a wake-up has ended. `all` tallies all threads. */
uint64_t switch_lag_wake(struct switch_lag *lag, const struct lag_tally *all, uint64_t sleep_ns,
			 uint64_t at_most_ns);

/* Returns how much to take from the wait for a CPU that followed. */
uint64_t switch_lag_arrive(struct switch_lag *lag, uint64_t wait_ns);

void switch_lag_check(struct switch_lag *lag, struct lag_tally *all,
		      const struct account_event *account);
