/* The kernel's own accounts of a task's time. Reading them needs no privilege. */
#pragma once

#include "base/parse.h"
#include "base/proc.h"

/* False if /proc is not mounted, or is that of another pid namespace. */
bool proc_is_ours(void);

/* Whether the thread is known to wait for something else than a CPU. */
bool task_is_asleep(uint32_t tid);

bool task_exists(uint32_t tid);

/* Appends the processes that a thread has started and not reaped, where the kernel lists them. */
void task_children(uint32_t tid, number_list *pids);

/* Of all threads that the process has and had. False once it has been reaped. */
bool process_cpu_ns(uint32_t pid, uint64_t *ns);

/* Its own and its reaped children's, exactly, if it is our child and a zombie. */
bool ended_child_cpu_ns(uint32_t pid, uint64_t *ns);

/* The kernel's tick: how far a running thread's account, or a file's time, may lag. */
uint64_t host_tick_ns(void);
