#include "record/capture/accountant.h"

#include "base/clock.h"
#include "perfdata/encode.h"
#include "record/capture/cycle_count.h"
#include "record/capture/leavers.h"
#include "record/capture/process_totals.h"
#include "record/capture/thread_account.h"
#include "record/host/folder.h"
#include "record/host/host.h"

#define AUDIT_EVERY_NS (100 * NS_PER_MS)
#define WAIT_AUDIT_EVERY_NS (20 * NS_PER_MS) /* a thread's schedstat goes with the thread */
#define WORTH_TELLING_NS (5 * NS_PER_MS)
#define LONGEST_SILENCE_NS NS_PER_SEC

enum {
	REST_TO_WORK = 50, /* audits take a fiftieth of a CPU at most */
	READINGS_BETWEEN_PASSES = 32,
};

struct accountant {
	struct drain *drain;
	bool has_switches; /* or else the target is CPUs, and only audits tell anything */
	bool splits_waits;
	bool is_started;

	struct map threads;
	struct process_totals totals;
	struct leavers leavers;
	struct buf notes;
	uint64_t now; /* all steps up to then have been taken */
	uint64_t last_audit;
	uint64_t next_audit, earliest_audit; /* on clock_now_ns() */

	struct cpu_times
		not_ours; /* what the totals hold from before the start, and of strangers */
	uint64_t told_ns, totalled_ns, totalled_cycles;
};

static void put_note(struct accountant *self, struct event event)
{
	if (self->is_started)
		encode_account((struct encoder){&self->notes, host_is_big_endian()}, &event);
}

static void put_account(struct accountant *self, struct leaver who, uint64_t time,
			struct account_event account)
{
	put_note(self, (struct event){.time = time,
				      .cpu = who.cpu,
				      .pid = (int32_t)who.pid,
				      .tid = (int32_t)who.tid,
				      .account = account});
	self->told_ns += account.cpu_ns;
}

static void tell(struct accountant *self, struct thread_account *thread, uint64_t time)
{
	struct account_event account = thread_account_take(thread, time);

	if (!self->splits_waits)
		account.asleep_ns = account.runnable_ns = 0;
	if (account.cpu_ns || account.asleep_ns || account.runnable_ns || !account.since)
		put_account(self, (struct leaver){thread->pid, thread->tid, thread->cpu}, time,
			    account);
}

static struct thread_account *find_thread(struct accountant *self, uint32_t pid, uint32_t tid)
{
	union map_value *slot = map_slot(&self->threads, tid);

	if (!slot->pointer) {
		struct thread_account *thread = slot->pointer = NEW(struct thread_account);

		*thread = (struct thread_account){pid, tid, ID_UNKNOWN, .is_unread = true};
	}
	return slot->pointer;
}

static void forget_thread(struct accountant *self, uint32_t tid)
{
	free(map_get(&self->threads, tid));
	map_remove(&self->threads, tid);
}

static bool read_thread(struct accountant *self, struct thread_account *thread)
{
	struct schedstat stat;

	/* It does not say on which CPU. */
	if (self->drain->target->cpus.count || !task_schedstat(thread->tid, &stat))
		return false;
	thread_account_correct(thread, &stat, drain_now(self->drain));
	return true;
}

static void take_fork(struct accountant *self, const struct task_step *step)
{
	struct thread_account *thread = find_thread(self, step->pid, step->tid);

	*thread = (struct thread_account){
		step->pid,  step->tid,           (int32_t)step->cpu,     THREAD_RUNNABLE,
		step->time, .since = step->time, .has_cpu_anchor = true, .has_delay_anchor = true};
	if (step->pid == step->tid)
		process_totals_add(&self->totals, step->pid);
}

/* The account comes just ahead of the record, so that a reader knows the thread as it was. */
static void close_account(struct accountant *self, struct thread_account *thread,
			  const struct task_step *step)
{
	if ((step->is_own && target_has_cpu(self->drain->target, step->cpu)) ||
	    thread->state == THREAD_RUNNING)
		thread_account_move(thread, THREAD_RUNNING, step->time);
	tell(self, thread, step->time - 1);
}

static void take_exit(struct accountant *self, struct thread_account *thread,
		      const struct task_step *step)
{
	thread_account_move(thread, THREAD_UNKNOWN, step->time);
	if (self->splits_waits || thread_account_untold_ns(thread) >= WORTH_TELLING_NS)
		read_thread(self, thread);
	tell(self, thread, step->time - 1);
	leavers_add(&self->leavers, (struct leaver){thread->pid, thread->tid, thread->cpu},
		    thread->cpu_ns);
	young_tasks_note_exit(&self->drain->young, thread->tid, thread->cpu_ns);
	thread->has_exited = true;
}

static void take_loss(struct accountant *self)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&self->threads, entry));) {
		struct thread_account *thread = entry->value.pointer;

		thread->state = THREAD_UNKNOWN;
		thread->is_unread = true;
		thread->has_delay_anchor = false;
	}
}

static void take_thread_step(struct accountant *self, const struct task_step *step)
{
	static const enum thread_state states[] = {[STEP_SWITCH_IN] = THREAD_RUNNING,
						   [STEP_PREEMPTION] = THREAD_RUNNABLE,
						   [STEP_SLEEP] = THREAD_SLEEPING};
	struct thread_account *thread = map_get(&self->threads, step->tid);

	/* In an exec, a thread takes the number of its process's first. */
	if (thread && thread->has_exited && step->kind == STEP_RENAME && step->is_own)
		forget_thread(self, step->tid);
	else if (thread ? thread->has_exited : !step->is_own || (int32_t)step->tid <= 0)
		return;
	thread = find_thread(self, step->pid, step->tid);
	if (step->is_own)
		thread->cpu = (int32_t)step->cpu;
	if (step->kind == STEP_RENAME)
		close_account(self, thread, step);
	else if (step->kind == STEP_EXIT)
		take_exit(self, thread, step);
	else
		thread_account_move(thread, states[step->kind], step->time);
}

static void take_step(void *context, const struct task_step *step)
{
	struct accountant *self = context;

	self->drain->latest_time = MAX(self->drain->latest_time, step->time);
	if (!self->has_switches) {
		if (step->kind == STEP_EXIT)
			forget_thread(self, step->tid);
	} else if (step->kind == STEP_LOSS) {
		take_loss(self);
	} else if (step->kind == STEP_FORK) {
		take_fork(self, step);
	} else {
		take_thread_step(self, step);
	}
}

static void hand_over_notes(struct accountant *self)
{
	if (self->notes.size)
		drain_append(self->drain, buf_bytes(&self->notes));
	self->notes.size = 0;
}

static void catch_up(struct accountant *self)
{
	bool has_clock = self->drain->events->specs.items[0].attr.use_clockid;

	self->now = drain_now(self->drain);
	drain_pass(self->drain);
	task_feed_run(&self->drain->tasks, self->drain->rings, has_clock ? self->now : UINT64_MAX,
		      take_step, self);
	hand_over_notes(self);
}

/* A process may outlive its events: to free its memory, or as a set-uid program. */
static bool is_over(const struct accountant *self, const struct thread_account *thread)
{
	return (thread->has_exited && thread->pid != thread->tid) ||
	       ((thread->has_exited || !self->has_switches) &&
		!map_find(&self->totals.pids, thread->pid));
}

static bool is_worth_telling(const struct accountant *self, const struct thread_account *thread)
{
	uint64_t untold = thread_account_untold_ns(thread);

	return !thread->has_cpu_anchor || thread->state == THREAD_UNKNOWN ||
	       thread->state == THREAD_RUNNING || untold >= WORTH_TELLING_NS ||
	       (untold && self->splits_waits) ||
	       (untold && self->now >= thread->since + LONGEST_SILENCE_NS);
}

/* Returns whether it had to ask the kernel. */
static bool audit_thread(struct accountant *self, struct thread_account *thread, bool tells_all)
{
	bool tells = tells_all || is_worth_telling(self, thread);
	bool reads = thread->is_unread && (tells || self->splits_waits);
	bool asks_state =
		thread->state == THREAD_SLEEPING
			? self->splits_waits && !wakeups_are_recorded(&self->drain->wakeups)
			: self->has_switches && !thread->has_cpu_anchor &&
				  thread->state == THREAD_UNKNOWN;

	if (reads && !read_thread(self, thread)) {
		/* The record of its exit is on its way, or else it was lost. */
		if (!task_exists(thread->tid)) {
			thread->misses++;
			return true;
		}
		thread_account_move(thread, thread->state, self->now);
	}
	if (asks_state && task_is_asleep(thread->tid))
		thread_account_prove_sleep(thread, self->now);
	if (tells)
		tell(self, thread, drain_now(self->drain));
	return reads || asks_state;
}

/* Of CPUs, the threads of the processes that have run; otherwise all that we know. */
static void list_threads(struct accountant *self, number_list *tids)
{
	for (size_t i = 0; !self->has_switches && i < self->totals.busy.count; i++) {
		uint32_t pid = self->totals.busy.items[i];
		SCOPED_FREE char *folder = xasprintf("/proc/%u/task", pid);
		size_t first = tids->count;

		folder_numbers(folder, tids);
		for (size_t at = first; at < tids->count; at++)
			find_thread(self, pid, tids->items[at]);
	}
	for (struct map_entry *entry = NULL;
	     self->has_switches && (entry = map_next(&self->threads, entry));)
		vec_push(tids, (uint32_t)entry->key);
}

static void forget_past_threads(struct accountant *self)
{
	number_list past = {0};

	for (struct map_entry *entry = NULL; (entry = map_next(&self->threads, entry));) {
		const struct thread_account *thread = entry->value.pointer;

		if (thread->misses > 1 || is_over(self, thread))
			vec_push(&past, thread->tid);
	}
	vec_each(tid, &past)
		forget_thread(self, *tid);
	vec_free(&past);
}

/* Returns the CPU time that is left untold. */
static uint64_t audit_threads(struct accountant *self, bool tells_all)
{
	number_list tids = {0};
	uint64_t untold = 0;
	unsigned readings = 0;

	forget_past_threads(self);
	list_threads(self, &tids);
	vec_each(tid, &tids) {
		struct thread_account *thread = map_get(&self->threads, *tid);

		if (thread && audit_thread(self, thread, tells_all) &&
		    ++readings % READINGS_BETWEEN_PASSES == 0)
			catch_up(self);
	}
	for (struct map_entry *entry = NULL; (entry = map_next(&self->threads, entry));)
		untold += thread_account_untold_ns(entry->value.pointer);
	vec_free(&tids);
	return untold;
}

static void charge_leaver(void *context, struct leaver task, uint64_t cpu_ns)
{
	struct accountant *self = context;

	put_account(self, task, self->now,
		    (struct account_event){.since = self->last_audit, .cpu_ns = cpu_ns});
}

/* What the processes' accounts hold beyond their threads' was used by those that have left. */
static void charge_leavers(struct accountant *self, uint64_t untold_ns)
{
	uint64_t known = self->not_ours.all_ns + self->told_ns + untold_ns;
	uint64_t rest = self->totals.sum.all_ns - MIN(self->totals.sum.all_ns, known), ours = rest;

	if (!self->drain->events->specs.items[0].attr.inherit || self->drain->target->cpus.count)
		ours = 0;
	else if (target_is_attached(self->drain->target))
		ours = MIN(rest, self->leavers.cpu_ns); /* it also reaps its older children */
	self->not_ours.all_ns += rest - ours;
	leavers_charge(&self->leavers, ours, charge_leaver, self);
}

/* How much a sum has grown since it was last told, where it may also dip. */
static uint64_t growth(uint64_t *told, uint64_t sum)
{
	uint64_t more = sum - MIN(sum, *told);

	*told += more;
	return more;
}

static void put_total(struct accountant *self, uint64_t cpu_ns)
{
	struct cpu_times sum = self->totals.sum, before = self->not_ours;
	uint64_t cycles = cycle_count(self->drain->counters, self->drain->events,
				      sum.user_ns - MIN(sum.user_ns, before.user_ns),
				      sum.system_ns - MIN(sum.system_ns, before.system_ns));

	put_note(self, (struct event){.time = self->now,
				      .cpu = ID_UNKNOWN,
				      .pid = ID_UNKNOWN,
				      .tid = ID_UNKNOWN,
				      .account = {self->last_audit, cpu_ns,
						  growth(&self->totalled_cycles, cycles)}});
}

static void read_totals(struct accountant *self)
{
	number_list pids = {0};

	if (!self->has_switches) {
		target_processes(self->drain->target, &pids);
		process_totals_replace(&self->totals, &pids);
	}
	process_totals_read(&self->totals, self->has_switches);
	vec_free(&pids);
}

static void audit(struct accountant *self, bool tells_all)
{
	uint64_t started = host_clock_ns(CLOCK_THREAD_CPUTIME_ID), untold, used;

	/* The totals first: what is used while we read must not seem to be the leavers'. */
	read_totals(self);
	catch_up(self);
	untold = audit_threads(self, tells_all);
	charge_leavers(self, untold);
	self->now = drain_now(self->drain);
	if ((used = growth(&self->totalled_ns, self->told_ns + untold)))
		put_total(self, used);
	hand_over_notes(self);
	young_tasks_review(&self->drain->young, used);
	self->last_audit = self->now;
	self->earliest_audit =
		clock_now_ns() + REST_TO_WORK * (host_clock_ns(CLOCK_THREAD_CPUTIME_ID) - started);
	self->next_audit =
		clock_now_ns() + (self->splits_waits ? WAIT_AUDIT_EVERY_NS : AUDIT_EVERY_NS);
}

struct accountant *accountant_new(struct drain *drain, pid_t command)
{
	if (!drain->events->has_accounts)
		return NULL;
	struct accountant *self = NEW(struct accountant);

	self->drain = drain;
	self->has_switches = !target_is_cpu_wide(drain->target);
	self->splits_waits = drain->events->is_off_cpu;
	self->totals.command = (uint32_t)command;
	if (command) {
		struct thread_account *held =
			find_thread(self, (uint32_t)command, (uint32_t)command);

		held->state = THREAD_SLEEPING;
		held->state_since = drain_now(drain);
		held->has_cpu_anchor = true;
		process_totals_add(&self->totals, (uint32_t)command);
	}
	return self;
}

void accountant_free(struct accountant *self)
{
	if (!self)
		return;
	for (struct map_entry *entry = NULL; (entry = map_next(&self->threads, entry));)
		free(entry->value.pointer);
	map_free(&self->threads);
	process_totals_free(&self->totals);
	buf_free(&self->notes);
	vec_free(&self->leavers.tasks);
	free(self);
}

static void add_attached_threads(struct accountant *self)
{
	int32_t latest = 0;

	vec_each(counter, &self->drain->counters->counters) {
		if (counter->twin != TWIN_SWITCHES || counter->tid == latest)
			continue;
		int64_t pid = task_status_number((uint32_t)(latest = counter->tid), "Tgid");

		if (pid <= 0)
			continue;
		find_thread(self, (uint32_t)pid, (uint32_t)latest);
		process_totals_add(&self->totals, (uint32_t)pid);
		if (self->threads.count % READINGS_BETWEEN_PASSES == 0)
			catch_up(self);
	}
}

/* The first audit only finds out where each account stands. */
void accountant_start(struct accountant *self)
{
	if (!self)
		return;
	if (target_is_attached(self->drain->target))
		add_attached_threads(self);
	audit(self, true);
	process_totals_read(&self->totals, self->has_switches);
	self->not_ours = self->totals.sum;
	self->told_ns = self->totalled_ns = self->leavers.tasks.count = self->leavers.old_count = 0;
	self->is_started = true;
	/* Tells a reader when the accounts begin. */
	put_total(self, 0);
}

void accountant_work(struct accountant *self)
{
	catch_up(self);
	if (clock_now_ns() >= accountant_due_time(self))
		audit(self, false);
}

void accountant_settle(struct accountant *self)
{
	if (self && self->is_started)
		audit(self, true);
}

uint64_t accountant_due_time(const struct accountant *self)
{
	if (!self || !self->is_started)
		return UINT64_MAX;
	return young_tasks_want_review(&self->drain->young)
		       ? self->earliest_audit
		       : MAX(self->earliest_audit, self->next_audit);
}
