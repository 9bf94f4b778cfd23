#include "record/perf/account_book.h"

#include "perfdata/encode.h"

/* A process has an address space to take down, which took it time to fill. A thread has not. */
#define THREAD_WEIGHT 0.125

static struct task_id id_of(const struct thread_account *thread)
{
	return (struct task_id){(int32_t)thread->pid, (int32_t)thread->tid, thread->cpu};
}

void book_put(struct account_book *book, struct task_id task, uint64_t time,
	      struct account_event account)
{
	struct event event = {.time = time,
			      .cpu = task.cpu,
			      .pid = task.pid,
			      .tid = task.tid,
			      .account = account};

	if (book->is_open)
		encode_account((struct encoder){&book->notes, host_is_big_endian()}, &event);
	if (task.tid != ID_UNKNOWN)
		book->told_ns += account.cpu_ns;
}

void book_tell(struct account_book *book, struct thread_account *thread, uint64_t time)
{
	struct account_event account = thread_account_take(thread, time);

	if (!book->splits_waits)
		account.asleep_ns = account.runnable_ns = 0;
	if (account.cpu_ns || account.asleep_ns || account.runnable_ns || !account.since)
		book_put(book, id_of(thread), time, account);
}

struct thread_account *book_thread(struct account_book *book, uint32_t pid, uint32_t tid)
{
	union map_value *slot = map_slot(&book->threads, tid);

	if (!slot->pointer) {
		struct thread_account *thread = slot->pointer = NEW(struct thread_account);

		*thread = (struct thread_account){pid, tid, ID_UNKNOWN,
						  .lacks_switches = !book->has_switches,
						  .is_unread = true};
	}
	return slot->pointer;
}

void book_forget(struct account_book *book, uint32_t tid)
{
	free(map_get(&book->threads, tid));
	map_remove(&book->threads, tid);
}

bool book_read(struct account_book *book, struct thread_account *thread)
{
	struct schedstat stat;

	/* It does not say on which CPU. */
	if (!book->has_proc || book->drain->target->cpus.count ||
	    !task_schedstat(thread->tid, &stat))
		return false;
	thread_account_correct(thread, &stat, drain_now(book->drain));
	return true;
}

static void take_fork(struct account_book *book, const struct task_step *step)
{
	struct thread_account *thread = book_thread(book, step->pid, step->tid);

	*thread = (struct thread_account){
		.pid = step->pid,
		.tid = step->tid,
		.cpu = (int32_t)step->cpu,
		.state = THREAD_RUNNABLE,
		.state_since = step->time,
		.since = step->time,
		.has_cpu_anchor = true,
		.has_delay_anchor = true,
	};
	if (step->pid == step->tid)
		process_totals_add(&book->totals, step->pid);
}

/* The account comes just ahead of the record, so that a reader knows the thread as it was. */
static void close_account(struct account_book *book, struct thread_account *thread,
			  const struct task_step *step)
{
	if ((step->is_own && target_has_cpu(book->drain->target, step->cpu) &&
	     thread->state != THREAD_IN_BURST) ||
	    thread->state == THREAD_RUNNING)
		thread_account_move(thread, THREAD_RUNNING, step->time);
	book_tell(book, thread, step->time - 1);
}

static void take_exit(struct account_book *book, struct thread_account *thread,
		      const struct task_step *step)
{
	double share = thread->pid == thread->tid ? 1 : THREAD_WEIGHT;

	thread_account_move(thread, THREAD_UNKNOWN, step->time);
	if (book->splits_waits || thread_account_untold_ns(thread) >= WORTH_TELLING_NS)
		book_read(book, thread);
	book_tell(book, thread, step->time - 1);
	vec_push(&book->leavers,
		 (struct leaver){id_of(thread), ((double)thread->cpu_ns + 1) * share});
	book->leavers_cpu_ns += thread->cpu_ns;
	young_tasks_forget(&book->drain->young, thread->tid);
	thread->has_exited = true;
}

void book_charge_leavers(struct account_book *book, uint64_t cpu_ns, uint64_t last_audit)
{
	struct leaver *leavers = book->leavers.items;
	size_t count = book->leavers.count, old = book->old_leavers, first = old < count ? old : 0;
	struct account_event account = {.since = last_audit};
	double weight = 0;

	for (size_t i = first; i < count; i++)
		weight += leavers[i].weight;
	for (size_t i = first; cpu_ns && i < count; i++) {
		account.cpu_ns = (uint64_t)((double)cpu_ns * leavers[i].weight / weight);
		book_put(book, leavers[i].task, book->now, account);
	}
	for (size_t i = old; i < count; i++)
		leavers[i - old] = leavers[i];
	book->old_leavers = book->leavers.count = count - old;
	book->leavers_cpu_ns = 0;
}

static void take_loss(struct account_book *book)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&book->threads, entry));) {
		struct thread_account *thread = entry->value.pointer;

		thread->state = THREAD_UNKNOWN;
		thread->is_unread = true;
		thread->has_delay_anchor = false;
	}
}

static void take_thread_step(struct account_book *book, const struct task_step *step)
{
	static const enum thread_state states[] = {[STEP_SWITCH_IN] = THREAD_RUNNING,
						   [STEP_PREEMPTION] = THREAD_RUNNABLE,
						   [STEP_SLEEP] = THREAD_SLEEPING,
						   [STEP_BURST] = THREAD_IN_BURST};
	struct thread_account *thread = map_get(&book->threads, step->tid);

	/* In an exec, a thread takes the number of its process's first. */
	if (thread && thread->has_exited && step->kind == STEP_RENAME && step->is_own)
		book_forget(book, step->tid);
	else if (thread ? thread->has_exited : !step->is_own || (int32_t)step->tid <= 0)
		return;
	thread = book_thread(book, step->pid, step->tid);
	if (step->is_own)
		thread->cpu = (int32_t)step->cpu;
	/* Its last CPU has yet to tell that it lost the switch. */
	if (step->kind == STEP_SWITCH_IN && thread->state == THREAD_RUNNING)
		thread->state = THREAD_UNKNOWN;
	if (step->kind == STEP_RENAME)
		close_account(book, thread, step);
	else if (step->kind == STEP_EXIT)
		take_exit(book, thread, step);
	else
		thread_account_move(thread, states[step->kind], step->time);
	thread->cpu_ns += step->cpu_ns;
	thread->explained_delay_ns += step->runnable_ns;
}

static void take_step(void *context, const struct task_step *step)
{
	struct account_book *book = context;

	book->drain->latest_time = MAX(book->drain->latest_time, step->time);
	if (!book->has_switches) {
		if (step->kind == STEP_EXIT)
			book_forget(book, step->tid);
	} else if (step->kind == STEP_LOSS) {
		take_loss(book);
	} else if (step->kind == STEP_FORK) {
		if (book->follows_children)
			take_fork(book, step);
	} else {
		take_thread_step(book, step);
	}
}

void book_flush(struct account_book *book)
{
	if (book->notes.size)
		drain_append(book->drain, buf_bytes(&book->notes));
	book->notes.size = 0;
}

void book_catch_up(struct account_book *book)
{
	bool has_clock = book->drain->events->specs.items[0].attr.use_clockid;

	book->now = drain_now(book->drain);
	drain_pass(book->drain, LOSSES_IF_DUE);
	task_feed_run(&book->drain->tasks, book->drain->rings, has_clock ? book->now : UINT64_MAX,
		      take_step, book);
	book_flush(book);
}

void book_free(struct account_book *book)
{
	map_free_with_values(&book->threads);
	process_totals_free(&book->totals);
	vec_free(&book->leavers);
	buf_free(&book->notes);
}
