#include "sequence/cpu_balance.h"

#include <math.h>

/* What is left out moves no share by more than this. */
#define LARGEST_ERROR 0.03
#define LARGEST_SWING 0.5 /* of what a CPU's clock samples between two settlings */

enum {
	/* In periods. Any task's last one is cut short, and so is any start. */
	LEAST_SHORTFALL = 3,
	LEAST_EARLY_SHORTFALL = 20, /* before the end, when the whole is not known */
	LONGEST_HOLD = 500,

	MOST_NAMES = 4096,
};

struct sampled_thread {
	uint64_t period;
	const struct event_desc *desc;
	uint64_t cgroup_id;
	int32_t cpu;
};

/*
 * The kernel may swap related tasks' counters at a switch, so that one is sampled for what the
 * other has run. Surplus and shortfall therefore cancel within a command. They cancel among all for
 * cycles, whose rate is known only for the whole.
 */
struct cpu_command {
	double balance, positive; /* of its entries, and of those that fall short */
	double sampled, past_shortfall;
};

static bool is_clock(const struct cpu_balance *balance)
{
	return balance->desc->class == EVENT_CLASS_CLOCK;
}

static struct cpu_command *command_of(struct cpu_balance *balance, const struct cpu_entry *entry)
{
	return vec_slot(&balance->commands, is_clock(balance) ? entry->comm : 0);
}

void cpu_balance_add_sample(struct cpu_balance *balance, const struct event *sample)
{
	union map_value *slot = map_slot(&balance->threads, (uint32_t)sample->tid);

	if (UNLIKELY(!slot->pointer))
		slot->pointer = NEW(struct sampled_thread);
	struct sampled_thread *thread = slot->pointer;

	thread->period += sample->sample.period;
	thread->desc = sample->desc;
	thread->cpu = sample->cpu;
	thread->cgroup_id = sample->sample.has & SAMPLE_CGROUP ? sample->sample.cgroup_id : 0;
}

void cpu_balance_forget_thread(struct cpu_balance *balance, int32_t tid)
{
	free(map_get(&balance->threads, (uint32_t)tid));
	map_remove(&balance->threads, (uint32_t)tid);
}

static void reopen(struct cpu_balance *balance)
{
	balance->is_closed = false;
	balance->entries.count = balance->weighed = 0;
	if (intern_count(&balance->names) > MOST_NAMES) {
		intern_free(&balance->names);
		vec_free(&balance->commands);
	}
}

static struct cpu_entry *find_entry(struct cpu_balance *balance, const struct event *event,
				    const char *name)
{
	uint32_t comm = intern_add_string(&balance->names, name);
	union map_value *open = map_slot(&balance->open_entries, (uint32_t)event->tid);

	if (!open->number || balance->keeps_times ||
	    balance->entries.items[open->number - 1].comm != comm) {
		vec_push(&balance->entries,
			 (struct cpu_entry){event->pid, event->tid, ID_UNKNOWN, comm, balance->desc,
					    .since = MAX(event->account.since, balance->start)});
		open->number = balance->entries.count;
	}
	return &balance->entries.items[open->number - 1];
}

void cpu_balance_add_account(struct cpu_balance *balance, const struct event *event,
			     const char *comm)
{
	struct sampled_thread *thread = map_get(&balance->threads, (uint32_t)event->tid);
	const struct account_event *account = &event->account;
	uint64_t before_start = balance->start - MIN(balance->start, account->since);

	if (balance->is_closed)
		reopen(balance);
	if (account->since) {
		struct cpu_entry *entry = find_entry(balance, event, comm);

		entry->until = event->time;
		entry->cpu_ns += account->cpu_ns - MIN(account->cpu_ns, before_start);
		entry->is_partial |= before_start != 0;
		entry->cpu = event->cpu == ID_UNKNOWN && thread ? thread->cpu : event->cpu;
		if (thread) {
			entry->sampled += thread->period;
			entry->desc = thread->desc;
			entry->cgroup_id = thread->cgroup_id;
		}
	}
	if (thread)
		thread->period = 0;
}

static void weigh_entries(struct cpu_balance *balance)
{
	for (; balance->weighed < balance->entries.count; balance->weighed++) {
		struct cpu_entry *entry = &balance->entries.items[balance->weighed];
		struct cpu_command *command = command_of(balance, entry);
		double sampled = (double)entry->sampled;

		entry->shortfall = (double)entry->cpu_ns * balance->rate - sampled;
		if (entry->is_partial && !balance->samples_cpus)
			entry->shortfall = MAX(entry->shortfall, 0);
		command->balance += entry->shortfall;
		command->positive += MAX(entry->shortfall, 0);
		command->sampled += sampled;
		balance->sampled += sampled;
		balance->sampled_lately += sampled;
	}
	map_free(&balance->open_entries);
}

/* A tick of a CPU's clock that one command misses by a moment goes to another. */
static void cancel_among_commands(struct cpu_balance *balance)
{
	double shortfall = 0, surplus = 0;

	vec_each(command, &balance->commands) {
		shortfall += MAX(command->balance, 0);
		surplus -= MIN(command->balance, 0);
	}
	double common = MIN(shortfall, surplus);

	vec_each(command, &balance->commands)
		if (common > 0)
			command->balance *=
				1 - common / (command->balance > 0 ? shortfall : surplus);
}

static double period_of(const struct cpu_balance *balance)
{
	const struct event_desc *desc = balance->desc;

	return desc->frequency ? balance->rate * NS_PER_SEC / (double)desc->frequency
			       : (double)desc->period;
}

double cpu_balance_tolerance(double sampled, double squares)
{
	return MIN(2 * sqrt(squares), LARGEST_ERROR * sampled);
}

static bool is_beyond_error(double shortfall, double sampled, double period, unsigned least)
{
	return shortfall > least * period &&
	       shortfall > cpu_balance_tolerance(sampled, sampled * period);
}

static bool is_worth_showing(const struct cpu_balance *balance, bool is_last)
{
	double period = period_of(balance), shortfall = 0;
	bool is_worth = false;

	vec_each(command, &balance->commands) {
		if (command->balance <= 0)
			continue;
		shortfall += command->balance;
		is_worth |= is_beyond_error(command->past_shortfall + command->balance,
					    command->sampled, period, LEAST_EARLY_SHORTFALL);
	}
	return is_worth ||
	       shortfall > MAX(LEAST_EARLY_SHORTFALL * period,
			       LARGEST_ERROR * balance->sampled_lately) ||
	       is_beyond_error(balance->past_shortfall + shortfall, balance->sampled, period,
			       is_last ? LEAST_SHORTFALL : LEAST_EARLY_SHORTFALL);
}

/* A surplus is carried on, but not so far that it hides a later shortfall. */
static void close_entries(struct cpu_balance *balance)
{
	double largest_surplus = MAX(LEAST_EARLY_SHORTFALL * period_of(balance),
				     (balance->samples_cpus ? LARGEST_SWING : LARGEST_ERROR) *
					     balance->sampled_lately);

	vec_each(entry, &balance->entries) {
		const struct cpu_command *command = command_of(balance, entry);

		entry->shortfall = entry->shortfall > 0 && command->balance > 0
					   ? entry->shortfall * command->balance / command->positive
					   : 0;
	}
	vec_each(command, &balance->commands) {
		command->past_shortfall += MAX(command->balance, 0);
		balance->past_shortfall += MAX(command->balance, 0);
		command->balance = MAX(MIN(command->balance, 0), -largest_surplus);
		command->positive = 0;
	}
	balance->sampled_lately = 0;
	balance->is_closed = true;
}

bool cpu_balance_settle(struct cpu_balance *balance, bool is_last)
{
	if (balance->is_closed)
		return false;
	weigh_entries(balance);
	if (balance->samples_cpus)
		cancel_among_commands(balance);
	bool shows = is_worth_showing(balance, is_last);

	if (shows || balance->sampled_lately > LONGEST_HOLD * period_of(balance))
		close_entries(balance);
	return shows;
}

void cpu_balance_free(struct cpu_balance *balance)
{
	map_free_with_values(&balance->threads);
	map_free(&balance->open_entries);
	intern_free(&balance->names);
	vec_free(&balance->entries);
	vec_free(&balance->commands);
}
