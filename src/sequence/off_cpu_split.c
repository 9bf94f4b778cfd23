#include "sequence/off_cpu_split.h"

/* Takes as much of `*told` as there are waits for, and returns the chosen waits' part of it. */
static uint64_t explain(struct thread_split *thread, uint64_t *told)
{
	uint64_t all = MIN(*told, thread->unknown_ns);
	uint64_t chosen =
		all ? (uint64_t)((__uint128_t)all * thread->chosen_ns / thread->unknown_ns) : 0;

	*told -= all;
	thread->unknown_ns -= all;
	thread->chosen_ns -= chosen;
	return chosen;
}

static void match(struct wait_split *split, struct thread_split *thread)
{
	split->runnable_ns += explain(thread, &thread->runnable_ns);
	split->running_ns += explain(thread, &thread->running_ns);
	split->asleep_ns += explain(thread, &thread->asleep_ns);
}

void split_add_wait(struct wait_split *split, struct thread_split *thread, uint64_t ns,
		    bool is_chosen)
{
	thread->unknown_ns += ns;
	thread->chosen_ns += is_chosen ? ns : 0;
	split->unknown_ns += is_chosen ? ns : 0;
	match(split, thread);
}

void split_add_account(struct wait_split *split, struct thread_split *thread,
		       const struct account_event *account, bool is_waiting)
{
	uint64_t seen = MIN(thread->switched_ns, account->cpu_ns);
	uint64_t unseen = MIN(account->cpu_ns - seen, account->asleep_ns);

	thread->switched_ns -= seen;
	thread->running_ns += unseen;
	thread->asleep_ns += account->asleep_ns - unseen;
	thread->runnable_ns += account->runnable_ns;
	match(split, thread);
	if (!is_waiting)
		thread->asleep_ns = thread->runnable_ns = thread->running_ns = 0;
}
