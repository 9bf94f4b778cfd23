/* The kernel's own accounts of a task's time. Reading them needs no privilege. */
#pragma once

#include "base/parse.h"

/* False if /proc is not mounted, or is that of another pid namespace. */
bool proc_is_ours(void);

struct schedstat {
	uint64_t cpu_ns;       /* of a running thread, as of the latest tick */
	uint64_t run_delay_ns; /* of the waits for a CPU that have ended */
};

/* False if the thread is gone, or the kernel keeps no such account. */
bool task_schedstat(uint32_t tid, struct schedstat *stat);

/* Whether the thread is known to wait for something else than a CPU. */
bool task_is_asleep(uint32_t tid);

bool task_exists(uint32_t tid);

/* Appends the processes that a thread has started and not reaped, where the kernel lists them. */
void task_children(uint32_t tid, number_list *pids);

/* Of all threads that the process has and had. False once it has been reaped. */
bool process_cpu_ns(uint32_t pid, uint64_t *ns);

/* In hundredths of a second. */
struct process_times {
	uint64_t children_ns;        /* of those that it has reaped, and of theirs */
	uint64_t user_ns, system_ns; /* its own and those children's */
};

bool process_times(uint32_t pid, struct process_times *times);

/* Adds one thread's own, without any children's. */
void thread_add_times(uint32_t tid, uint64_t *user_ns, uint64_t *system_ns);

/* The exact sum of both, if it is a child of ours that has ended and is not yet reaped. */
bool ended_child_cpu_ns(uint32_t pid, uint64_t *ns);

/* How far a running thread's account may lag. */
uint64_t host_tick_ns(void);
