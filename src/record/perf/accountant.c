#include "record/perf/accountant.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/proc.h"
#include "record/events/sampling.h"
#include "record/host/host.h"
#include "record/perf/account_book.h"
#include "record/perf/sleeper.h"

#define AUDIT_EVERY_NS (100 * NS_PER_MS)
#define WAIT_AUDIT_EVERY_NS (20 * NS_PER_MS) /* a thread's schedstat goes with the thread */
#define COARSENESS_NS (40 * NS_PER_MS)       /* of children's times, which are rounded down */
#define LONGEST_SILENCE_NS NS_PER_SEC
#define ENOUGH_USER_NS (200 * NS_PER_MS) /* for a rate: the kernel knows it only to a tick */

enum { READINGS_BETWEEN_PASSES = 32 };

struct accountant {
	struct account_book book;
	uint64_t last_audit, last_total;
	uint64_t next_audit, earliest_audit; /* on clock_now_ns() */
	uint64_t audit_start_cpu_ns; /* on this thread's CPU clock, as if it drained nothing */

	/* What the totals hold from before the start, and of children that are not recorded. */
	struct cpu_times not_ours;
	uint64_t forgotten_ns, missing_ns; /* what they lack: for good, and at the last audit */
	uint64_t used_ns, totalled_ns;     /* since the start */
	uint64_t cycles, totalled_cycles, totalled_system_ns;
};

/* A process may outlive its events: to free its memory, or as a set-uid program. */
static bool is_over(const struct account_book *book, const struct thread_account *thread)
{
	return (thread->has_exited && thread->pid != thread->tid) ||
	       ((thread->has_exited || !book->has_switches) &&
		!map_find(&book->totals.pids, thread->pid));
}

static bool is_worth_telling(const struct account_book *book, const struct thread_account *thread)
{
	uint64_t untold = thread_account_untold_ns(thread);

	return !thread->has_cpu_anchor || thread->state == THREAD_UNKNOWN ||
	       thread->state == THREAD_RUNNING || untold >= WORTH_TELLING_NS ||
	       (untold && (book->splits_waits || book->now >= thread->since + LONGEST_SILENCE_NS));
}

static void take_sleeper(struct account_book *book, struct thread_account *thread)
{
	thread_account_prove_sleep(thread, book->now);
	if (!book->reads_sleepers || !book->is_open || thread->has_stack)
		return;
	SCOPED_BUF sample = {0};
	struct side_band writer = sleeper_writer(book->drain, thread->pid, thread->tid, &sample);

	sleeper_put_sample(book->drain, &writer);
	drain_append(book->drain, buf_bytes(&sample));
	thread->has_stack = sample.size;
}

/* Returns whether it had to ask the kernel. */
static bool audit_thread(struct account_book *book, struct thread_account *thread, bool tells_all)
{
	bool tells = tells_all || is_worth_telling(book, thread);
	bool reads = thread->is_unread && (tells || book->splits_waits);
	bool asks_state =
		thread->state == THREAD_SLEEPING
			? book->splits_waits && !wakeups_are_recorded(&book->drain->wakeups)
			: book->has_switches && !thread->has_cpu_anchor &&
				  thread->state == THREAD_UNKNOWN;

	if (reads && !book_read(book, thread)) {
		/* The record of its exit is on its way, or else it was lost. */
		if (!task_exists(thread->tid)) {
			thread->misses++;
			return true;
		}
		thread_account_move(thread, thread->state, book->now);
	}
	if (asks_state && book->has_proc && task_is_asleep(thread->tid))
		take_sleeper(book, thread);
	if (tells)
		book_tell(book, thread, drain_now(book->drain));
	return reads || asks_state;
}

/* Of CPUs, the threads of the processes that have run; otherwise all that we know. */
static void list_threads(struct account_book *book, number_list *tids)
{
	for (size_t i = 0; !book->has_switches && i < book->totals.busy.count; i++) {
		uint32_t pid = book->totals.busy.items[i];
		size_t first = tids->count;

		process_threads(pid, tids);
		for (size_t at = first; at < tids->count; at++)
			book_thread(book, pid, tids->items[at]);
	}
	for (struct map_entry *entry = NULL;
	     book->has_switches && (entry = map_next(&book->threads, entry));)
		vec_push(tids, (uint32_t)entry->key);
}

static void forget_past_threads(struct account_book *book)
{
	SCOPED_VEC number_list past = {0};

	for (struct map_entry *entry = NULL; (entry = map_next(&book->threads, entry));) {
		const struct thread_account *thread = entry->value.pointer;

		if (thread->misses > 1 || is_over(book, thread))
			vec_push(&past, thread->tid);
	}
	vec_each(tid, &past)
		book_forget(book, *tid);
}

/* The rings need draining anyway, and a busy target must not get fewer audits for it. */
static void catch_up_in_audit(struct accountant *self)
{
	uint64_t before = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);

	book_catch_up(&self->book);
	self->audit_start_cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before;
}

/* Returns the CPU time that is left untold. */
static uint64_t audit_threads(struct accountant *self, bool tells_all)
{
	struct account_book *book = &self->book;
	SCOPED_VEC number_list tids = {0};
	uint64_t untold = 0;
	unsigned readings = 0;

	forget_past_threads(book);
	list_threads(book, &tids);
	vec_each(tid, &tids) {
		struct thread_account *thread = map_get(&book->threads, *tid);

		if (thread && audit_thread(book, thread, tells_all) &&
		    ++readings % READINGS_BETWEEN_PASSES == 0)
			catch_up_in_audit(self);
	}
	for (struct map_entry *entry = NULL; (entry = map_next(&book->threads, entry));)
		untold += thread_account_untold_ns(entry->value.pointer);
	return untold;
}

/* A process that another has reaped, as init does an orphan, takes its time out of the totals. */
static void forget_orphans(struct accountant *self, uint64_t known_ns)
{
	uint64_t all = self->book.totals.sum.all_ns + COARSENESS_NS;
	uint64_t missing = known_ns - MIN(known_ns, all), for_good = MIN(missing, self->missing_ns);

	self->forgotten_ns += for_good;
	self->missing_ns = missing - for_good;
}

/* What the processes' accounts hold beyond their threads' was used by those that have left. */
static void charge_leavers(struct accountant *self, uint64_t untold_ns)
{
	struct account_book *book = &self->book;
	uint64_t known = self->not_ours.all_ns + book->told_ns + untold_ns;

	known -= MIN(known, self->forgotten_ns);
	uint64_t rest = book->totals.sum.all_ns - MIN(book->totals.sum.all_ns, known), ours = rest;

	if (!book->follows_children || !book->has_proc || book->drain->target->cpus.count ||
	    book->totals.doubtful_readings)
		ours = 0;
	else if (target_is_attached(book->drain->target))
		ours = MIN(rest, book->leavers_cpu_ns); /* it may adopt strangers too */
	self->not_ours.all_ns += rest - ours;
	book_charge_leavers(book, ours, self->last_audit);
	forget_orphans(self, known);
}

/* Where only some threads are recorded, the user's and the kernel's time are theirs alone. */
static struct cpu_times cpu_times_of(const struct account_book *book)
{
	struct cpu_times times = {.all_ns = book->totals.sum.all_ns};

	if (book->follows_children || !book->has_switches || !book->has_proc)
		return book->totals.sum;
	for (struct map_entry *entry = NULL; (entry = map_next(&book->threads, entry));) {
		struct proc_stat stat = {0};

		thread_stat((uint32_t)entry->key, &stat);
		times.user_ns += stat.user_ns;
		times.system_ns += stat.system_ns;
	}
	return times;
}

static bool is_cycles(const struct event_spec *spec)
{
	return spec->is_accounted && !event_spec_is_clock(spec);
}

static bool lacks_kernel_cycles(const struct event_list *events)
{
	vec_each(spec, &events->specs)
		if (is_cycles(spec) && spec->attr.exclude_kernel)
			return true;
	return false;
}

static void add_cycles(void *context, const struct counter *counter)
{
	struct accountant *self = context;
	uint64_t values[3]; /* the count, the id and the losses */

	if (is_cycles(&self->book.drain->events->specs.items[counter->event]) && !counter->twin &&
	    read(counter->fd, values, sizeof(values)) > 0)
		self->cycles += values[0];
}

/* Where the kernel's may not be counted, its time has as many for each nanosecond as the user's. */
static uint64_t take_cycles(struct accountant *self, uint64_t user_ns, uint64_t system_ns)
{
	self->cycles = 0;
	counter_set_visit(self->book.drain->counters, add_cycles, self);
	double rate = (double)self->cycles / (double)MAX(user_ns, host_tick_ns());
	double in_kernel = rate * (double)take_growth(&self->totalled_system_ns, system_ns);

	return take_growth(&self->totalled_cycles, self->cycles) +
	       (lacks_kernel_cycles(self->book.drain->events) ? (uint64_t)in_kernel : 0);
}

static void put_total(struct accountant *self, bool is_urgent)
{
	struct account_book *book = &self->book;
	struct cpu_times sum = cpu_times_of(book), before = self->not_ours;
	uint64_t user_ns = sum.user_ns - MIN(sum.user_ns, before.user_ns);
	uint64_t system_ns = sum.system_ns - MIN(sum.system_ns, before.system_ns);

	if (!is_urgent && user_ns < ENOUGH_USER_NS && lacks_kernel_cycles(book->drain->events) &&
	    book->now < self->last_total + LONGEST_SILENCE_NS)
		return;
	book_put(book, (struct task_id){ID_UNKNOWN, ID_UNKNOWN, ID_UNKNOWN}, book->now,
		 (struct account_event){.since = self->last_total,
					.cpu_ns = take_growth(&self->totalled_ns, self->used_ns),
					.cycles = take_cycles(self, user_ns, system_ns)});
	self->last_total = book->now;
}

static void read_totals(struct account_book *book)
{
	SCOPED_VEC number_list pids = {0};

	if (!book->has_switches) {
		target_processes(book->drain->target, &pids);
		process_totals_replace(&book->totals, &pids);
	}
	process_totals_read(&book->totals, book->has_switches && book->has_proc);
}

static void audit(struct accountant *self, bool tells_all)
{
	struct account_book *book = &self->book;
	uint64_t untold, used;

	self->audit_start_cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	/* The totals first: what is used while we read must not seem to be the leavers'. */
	read_totals(book);
	catch_up_in_audit(self);
	untold = audit_threads(self, tells_all);
	charge_leavers(self, untold);
	book->now = drain_now(book->drain);
	used = take_growth(&self->used_ns, book->told_ns + untold);
	if (book->is_open && self->used_ns > self->totalled_ns)
		put_total(self, tells_all);
	book_flush(book);
	young_tasks_review(&book->drain->young, used);
	self->last_audit = book->now;
	self->earliest_audit = host_rest_until(self->audit_start_cpu_ns);
	self->next_audit =
		clock_now_ns() + (book->splits_waits ? WAIT_AUDIT_EVERY_NS : AUDIT_EVERY_NS);
}

struct accountant *accountant_new(struct drain *drain, pid_t command)
{
	if (!drain->events->has_accounts)
		return NULL;
	struct accountant *self = NEW(struct accountant);

	self->book = (struct account_book){
		.drain = drain,
		.has_switches = !target_is_cpu_wide(drain->target),
		.splits_waits = drain->events->is_off_cpu,
		.reads_sleepers = drain->events->is_off_cpu && sleepers_lack_stacks(drain),
		.has_proc = proc_is_ours(),
		.follows_children = drain->events->specs.items[0].attr.inherit,
		.totals.command = (uint32_t)command,
	};
	if (command) {
		struct thread_account *held =
			book_thread(&self->book, (uint32_t)command, (uint32_t)command);

		held->state = THREAD_SLEEPING;
		held->state_since = drain_now(drain);
		held->has_cpu_anchor = true;
		process_totals_add(&self->book.totals, (uint32_t)command);
	}
	return self;
}

void accountant_free(struct accountant *self)
{
	if (!self)
		return;
	book_free(&self->book);
	free(self);
}

static void add_attached_threads(struct account_book *book)
{
	int32_t latest = 0;

	vec_each(counter, &book->drain->counters->counters) {
		if (counter->event != sampling_side_band_index(book->drain->events) ||
		    counter->tid == latest)
			continue;
		int64_t pid = task_status_number((uint32_t)(latest = counter->tid), "Tgid");

		if (pid <= 0)
			continue;
		book_thread(book, (uint32_t)pid, (uint32_t)latest);
		process_totals_add(&book->totals, (uint32_t)pid);
		task_children((uint32_t)latest, &book->totals.strangers);
		if (book->threads.count % READINGS_BETWEEN_PASSES == 0)
			book_catch_up(book);
	}
}

/* The first audit only finds out where each account stands. */
void accountant_start(struct accountant *self)
{
	if (!self)
		return;
	struct account_book *book = &self->book;

	if (target_is_attached(book->drain->target))
		add_attached_threads(book);
	audit(self, true);
	process_totals_read(&book->totals, book->has_switches && book->has_proc);
	self->not_ours = cpu_times_of(book);
	self->forgotten_ns = self->missing_ns = 0;
	book->told_ns = self->used_ns = book->leavers.count = book->old_leavers = 0;
	book->is_open = true;
	self->last_total = book->now;
	accountant_begin_file(self);
}

void accountant_begin_file(struct accountant *self)
{
	if (!self || !self->book.is_open)
		return;
	self->book.now = drain_now(self->book.drain);
	put_total(self, true);
	book_flush(&self->book);
}

void accountant_work(struct accountant *self)
{
	book_catch_up(&self->book);
	if (clock_now_ns() >= accountant_due_time(self))
		audit(self, false);
}

void accountant_settle(struct accountant *self)
{
	if (self && self->book.is_open)
		audit(self, true);
}

uint64_t accountant_due_time(const struct accountant *self)
{
	if (!self || !self->book.is_open)
		return UINT64_MAX;
	return young_tasks_want_review(&self->book.drain->young)
		       ? self->earliest_audit
		       : MAX(self->earliest_audit, self->next_audit);
}
