/*
 * Holds the samples of one event against the CPU time that the kernel accounted, and finds what no
 * sample stands for. A shortfall is kept back until it is more than sampling error can explain, and
 * let go if it stays small beside what was sampled.
 */
#pragma once

#include "base/intern.h"
#include "event/event.h"
#include "event/recording.h"

/* One thread's part of the time between two moments. */
struct cpu_entry {
	int32_t pid, tid, cpu;
	uint32_t comm; /* an id in the balance's names */
	const struct event_desc *desc;
	uint64_t cgroup_id; /* 0 when unknown */
	uint64_t since, until;
	uint64_t cpu_ns, sampled;
	bool is_partial; /* some of its samples are in an earlier file */
	double shortfall;
};

/* Set the first part, and zero the rest. */
struct cpu_balance {
	const struct event_desc *desc;
	bool keeps_times; /* an entry is one account, and spans no wait between two */
	/* A CPU's clock may miss a periodic task for up to a second, and then makes up for it. */
	bool samples_cpus;

	double rate;        /* of the event for each nanosecond */
	uint64_t start;     /* of the file */
	struct map threads; /* their samples since their last account */
	struct intern names;
	VEC(struct cpu_entry) entries;
	size_t weighed;          /* entries before this have their shortfall */
	struct map open_entries; /* by tid: one that is not yet weighed */
	VEC(struct cpu_command) commands;
	double sampled, sampled_lately, past_shortfall;
	bool is_closed; /* the entries are the caller's, until the next account */
};

void cpu_balance_add_sample(struct cpu_balance *balance, const struct event *sample);
void cpu_balance_add_account(struct cpu_balance *balance, const struct event *event,
			     const char *comm);
void cpu_balance_forget_thread(struct cpu_balance *balance, int32_t tid);

/* Returns whether there is unsampled time to show: the `shortfall` of each entry. */
bool cpu_balance_settle(struct cpu_balance *balance, bool is_last);

/* What may be left out: two standard errors, up to a limit. The arguments are sums over periods. */
double cpu_balance_tolerance(double sampled, double squares);

void cpu_balance_free(struct cpu_balance *balance);
