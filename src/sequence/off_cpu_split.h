/*
 * A wait whose wake-up is not recorded is of unknown kind. The thread's accounts then tell how much
 * of such waits it spent asleep and how much runnable, though not of which.
 */
#pragma once

#include "event/event.h"

/* Of the waits that the filters choose. */
struct wait_split {
	uint64_t unknown_ns;             /* all of that kind */
	uint64_t asleep_ns, runnable_ns; /* the parts of it that accounts explain */
	uint64_t running_ns;             /* likewise: the switches themselves are CPU time */
};

/* One thread's waits that no account explains yet, and its accounts that have met no wait. */
struct thread_split {
	uint64_t unknown_ns, chosen_ns;
	uint64_t asleep_ns, runnable_ns, running_ns;
	uint64_t switched_ns; /* on the CPU by its switches, and not yet met by an account */
};

void split_add_wait(struct wait_split *split, struct thread_split *thread, uint64_t ns,
		    bool is_chosen);

/* `is_waiting`: the account may tell of a wait that has yet to be added. */
void split_add_account(struct wait_split *split, struct thread_split *thread,
		       const struct account_event *account, bool is_waiting);
