/*
 * One thread's time. Its context switches say how it is spent from moment to moment, also for a
 * thread that is gone before anyone can ask after it. Its schedstat, when read, has the last word.
 */
#pragma once

#include "record/host/task_times.h"
#include "record/perf/task_feed.h"

enum thread_state {
	THREAD_UNKNOWN,
	THREAD_RUNNING,
	THREAD_RUNNABLE,
	THREAD_SLEEPING, /* or woken since */
	THREAD_IN_BURST, /* whose time was booked at its start */
};

struct thread_account {
	uint32_t pid, tid;
	int32_t cpu; /* where it ran last */
	enum thread_state state;
	uint64_t state_since;
	bool lacks_switches; /* so its state is never known, nor what its run delay came after */
	bool has_stack;      /* that of its present sleep has been read */
	bool has_exited;
	uint8_t misses; /* audits that found it gone */

	/* On the scale of its schedstat, if they are anchored to that. */
	uint64_t cpu_ns, told_cpu_ns;
	uint64_t explained_delay_ns; /* the run delay whose waits are known */
	bool has_cpu_anchor, has_delay_anchor;
	bool is_unread; /* it has run, or may have, since its schedstat was read */

	/* What has yet to be told. */
	uint64_t since;
	uint64_t unsplit_ns; /* sleeps, with the waits for a CPU that followed them */
	uint64_t asleep_ns, runnable_ns;
};

/* Closes the books up to a time, and goes on in that state. */
void thread_account_move(struct thread_account *account, enum thread_state state, uint64_t time);

/* `time` is when it was read. */
void thread_account_correct(struct thread_account *account, const struct schedstat *stat,
			    uint64_t time);

/* Its sleep had not ended at that time. */
void thread_account_prove_sleep(struct thread_account *account, uint64_t time);

static inline uint64_t thread_account_untold_ns(const struct thread_account *account)
{
	return account->cpu_ns - MIN(account->cpu_ns, account->told_cpu_ns);
}

/* All that has yet to be told, which then counts as told. */
struct account_event thread_account_take(struct thread_account *account, uint64_t time);
