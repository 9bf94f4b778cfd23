/* The accounts of the target's threads, kept up to date as they run, fork, are renamed and end. */
#pragma once

#include "record/perf/drain.h"
#include "record/perf/process_totals.h"
#include "record/perf/thread_account.h"

/* Less is not worth a look at /proc, or a note. */
#define WORTH_TELLING_NS (5 * NS_PER_MS)

struct task_id {
	int32_t pid, tid, cpu;
};

/*
 * A task's events end before it does, and a process may take long to free its memory. Only its
 * parent's account shows that time, in one sum for all that have ended.
 */
struct leaver {
	struct task_id task;
	double weight;
};

/* Set the first part, and zero the rest. */
struct account_book {
	struct drain *drain;
	bool has_switches; /* or else the target is CPUs, and only readings tell anything */
	bool splits_waits, reads_sleepers;
	bool has_proc;         /* and its numbers are ours */
	bool follows_children; /* a fork is told even if not */

	bool is_open; /* until then, what is told goes nowhere */
	struct map threads;
	struct process_totals totals;
	VEC(struct leaver) leavers;
	size_t old_leavers;      /* those that had left by the last audit */
	uint64_t leavers_cpu_ns; /* what the others used in their lives */
	struct buf notes;
	uint64_t told_ns;
	uint64_t now; /* all steps up to then have been taken */
};

/* Makes a pass of the drain, and follows what the threads have done. */
void book_catch_up(struct account_book *book);

/* Made if it is new. It lasts until it is forgotten, as book_catch_up() may do. */
struct thread_account *book_thread(struct account_book *book, uint32_t pid, uint32_t tid);
void book_forget(struct account_book *book, uint32_t tid);

/* Corrects an account by the thread's schedstat. False if that cannot be had. */
bool book_read(struct account_book *book, struct thread_account *thread);

void book_tell(struct account_book *book, struct thread_account *thread, uint64_t time);
void book_put(struct account_book *book, struct task_id task, uint64_t time,
	      struct account_event account);

/* Shares time out among those that left since the last audit, or else the one before. */
void book_charge_leavers(struct account_book *book, uint64_t cpu_ns, uint64_t last_audit);

/* Passes the notes on to the drain. */
void book_flush(struct account_book *book);

void book_free(struct account_book *book);
