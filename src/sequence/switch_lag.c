#include "sequence/switch_lag.h"

#define LONGEST_LAG_NS (50 * NS_PER_US) /* an idle virtual CPU takes that long to start */

enum {
	FEWEST_WAKEUPS = 8,
	MOST_WAKEUPS = 4096, /* older ones fade, as the lag changes with the load */
	MOST_OWED = 8,
};

static uint64_t lag_of(const struct lag_tally *tally)
{
	uint64_t excess = tally->runnable_ns - MIN(tally->runnable_ns, tally->accounted_ns);

	return tally->wakeups < FEWEST_WAKEUPS ? 0 : excess / tally->wakeups;
}

uint64_t switch_lag_wake(struct switch_lag *lag, const struct lag_tally *all, uint64_t sleep_ns,
			 uint64_t at_most_ns)
{
	uint64_t ns =
		lag_of(lag->known.wakeups < FEWEST_WAKEUPS ? all : &lag->known) + lag->catch_up_ns;

	ns = lag->owed_ns > MOST_OWED * ns ? 0 : MIN(MIN(ns, LONGEST_LAG_NS), at_most_ns);
	lag->unchecked_sleep_ns += sleep_ns;
	lag->owed_ns += ns;
	return ns;
}

uint64_t switch_lag_arrive(struct switch_lag *lag, uint64_t wait_ns)
{
	uint64_t ns = MIN(lag->owed_ns, wait_ns);

	lag->unchecked.wakeups++;
	lag->unchecked.runnable_ns += wait_ns;
	lag->unchecked_sleep_ns += wait_ns;
	lag->owed_ns -= ns;
	lag->taken_ns += ns;
	return ns;
}

static void add_tally(struct lag_tally *to, const struct lag_tally *more)
{
	if (to->wakeups > MOST_WAKEUPS)
		*to = (struct lag_tally){to->wakeups / 2, to->runnable_ns / 2,
					 to->accounted_ns / 2};
	to->wakeups += more->wakeups;
	to->runnable_ns += more->runnable_ns;
	to->accounted_ns += more->accounted_ns;
}

/* An account that covers other sleeps than we have seen, such as a thread's last, tells nothing. */
void switch_lag_check(struct switch_lag *lag, struct lag_tally *all,
		      const struct account_event *account)
{
	uint64_t covered = account->asleep_ns + account->runnable_ns,
		 seen = lag->unchecked_sleep_ns;

	lag->unchecked.accounted_ns = account->runnable_ns;
	if (account->is_whole_delay ? account->since != 0
				    : covered >= seen / 2 && covered / 2 <= seen) {
		add_tally(&lag->known, &lag->unchecked);
		add_tally(all, &lag->unchecked);
		lag->behind_ns +=
			lag->unchecked.runnable_ns + lag->early_wakeups * lag_of(&lag->known);
		lag->behind_ns -= MIN(lag->behind_ns,
				      account->runnable_ns + lag->taken_ns + lag->early_taken_ns);
		lag->early_wakeups = lag->early_taken_ns = 0;
	} else if (!account->since) {
		lag->early_wakeups = lag->unchecked.wakeups;
		lag->early_taken_ns = lag->taken_ns;
	}
	lag->catch_up_ns = lag->behind_ns / (2 * lag->unchecked.wakeups + FEWEST_WAKEUPS);
	lag->taken_ns = 0;
	lag->unchecked = (struct lag_tally){0};
	lag->unchecked_sleep_ns = 0;
}
