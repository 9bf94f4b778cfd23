#include "sequence/switch_lag.h"
#include "unit.h"

enum { WAKEUPS = 1000, SLEEP_NS = 6000, TRUE_WAIT_NS = 3000, LAG_NS = 2000, READINGS = 12 };

/* The runnable time of the wake-ups between two readings, as the reader would show it. */
static uint64_t wake_often(struct switch_lag *lag, const struct lag_tally *all)
{
	uint64_t shown = 0;

	for (int i = 0; i < WAKEUPS; i++) {
		switch_lag_wake(lag, all, SLEEP_NS - LAG_NS, UINT64_MAX);
		shown += TRUE_WAIT_NS + LAG_NS - switch_lag_arrive(lag, TRUE_WAIT_NS + LAG_NS);
	}
	return shown;
}

static void assert_adds_up(struct lag_tally all, struct account_event first,
			   struct account_event later)
{
	const uint64_t truth = (uint64_t)READINGS * WAKEUPS * TRUE_WAIT_NS;
	struct switch_lag lag = {0};
	uint64_t shown = 0;

	for (int i = 0; i < READINGS; i++) {
		shown += wake_often(&lag, &all);
		switch_lag_check(&lag, &all, i ? &later : &first);
	}
	assert_in_range(shown, truth - truth / 200, truth + truth / 200);
}

UNIT_TEST(a_task_that_is_followed_from_its_fork_adds_up)
{
	const struct account_event account = {.since = 1,
					      .asleep_ns = (uint64_t)WAKEUPS * SLEEP_NS,
					      .runnable_ns = (uint64_t)WAKEUPS * TRUE_WAIT_NS};

	assert_adds_up((struct lag_tally){0}, account, account);
}

/* On whole CPUs, a thread's first reading only finds out where its account stands. */
static const struct account_event anchor = {.is_whole_delay = true};
static const struct account_event whole_delay = {
	.since = 1, .runnable_ns = (uint64_t)WAKEUPS * TRUE_WAIT_NS, .is_whole_delay = true};

UNIT_TEST(wakeups_before_the_first_reading_are_made_up_for)
{
	assert_adds_up((struct lag_tally){0}, anchor, whole_delay);
}

UNIT_TEST(but_not_twice_if_other_threads_had_shown_the_lag)
{
	const struct lag_tally others = {WAKEUPS, (uint64_t)WAKEUPS * LAG_NS, 0};

	assert_adds_up(others, anchor, whole_delay);
}
