#include "record/perf/thread_account.h"

void thread_account_move(struct thread_account *account, enum thread_state state, uint64_t time)
{
	uint64_t length = time - MIN(time, account->state_since);

	if (account->state == THREAD_RUNNING)
		account->cpu_ns += length;
	else if (account->state == THREAD_RUNNABLE)
		account->explained_delay_ns += length;
	else if (account->state == THREAD_SLEEPING)
		account->unsplit_ns += length;
	if (state == THREAD_RUNNING && account->state != THREAD_UNKNOWN &&
	    !thread_account_untold_ns(account))
		account->since = time;
	/* Nothing tells how long it ran or waited meanwhile. */
	account->has_delay_anchor &= account->state != THREAD_UNKNOWN || state != THREAD_RUNNING;
	account->has_stack &= state == account->state;
	account->is_unread = true;
	account->state = state;
	account->state_since += length;
}

static void correct_cpu(struct thread_account *account, uint64_t cpu_ns, uint64_t time)
{
	if (account->state == THREAD_RUNNING) {
		thread_account_move(account, THREAD_RUNNING, time);
		if (account->has_cpu_anchor)
			cpu_ns = MAX(cpu_ns, MIN(account->cpu_ns, cpu_ns + host_tick_ns()));
	}
	if (!account->has_cpu_anchor)
		account->told_cpu_ns = cpu_ns - MIN(cpu_ns, thread_account_untold_ns(account));
	account->has_cpu_anchor = true;
	account->cpu_ns = cpu_ns;
}

/* The run delay that preemptions do not explain came after wake-ups. */
static void split_sleeps(struct thread_account *account, uint64_t run_delay_ns)
{
	uint64_t woken = run_delay_ns - MIN(run_delay_ns, account->explained_delay_ns);

	if (account->lacks_switches)
		account->unsplit_ns = woken;
	if (account->has_delay_anchor) {
		woken = MIN(woken, account->unsplit_ns);
		account->runnable_ns += woken;
		account->asleep_ns += account->unsplit_ns - woken;
		account->explained_delay_ns += woken;
	} else {
		account->explained_delay_ns = run_delay_ns;
	}
	account->has_delay_anchor = true;
	account->unsplit_ns = 0;
}

void thread_account_correct(struct thread_account *account, const struct schedstat *stat,
			    uint64_t time)
{
	correct_cpu(account, stat->cpu_ns, time);
	split_sleeps(account, stat->run_delay_ns);
	account->is_unread = account->state == THREAD_RUNNING || account->state == THREAD_UNKNOWN;
}

void thread_account_prove_sleep(struct thread_account *account, uint64_t time)
{
	if (account->state == THREAD_SLEEPING && time > account->state_since)
		account->asleep_ns += time - account->state_since;
	account->state = THREAD_SLEEPING;
	account->state_since = MAX(account->state_since, time);
}

struct account_event thread_account_take(struct thread_account *account, uint64_t time)
{
	struct account_event told = {.since = account->since,
				     .cpu_ns = thread_account_untold_ns(account),
				     .asleep_ns = account->asleep_ns,
				     .runnable_ns = account->runnable_ns,
				     .is_whole_delay = account->lacks_switches};

	account->told_cpu_ns += told.cpu_ns;
	account->asleep_ns = account->runnable_ns = 0;
	account->since = time;
	return told;
}
