/* What /proc tells of the tasks that run here. */
#pragma once

#include <sys/uio.h>

#include "base/buf.h"
#include "base/parse.h"

/* Reads /proc/TID/task/TID/NAME, the thread's own, into `text`. "" if it is gone. */
const char *proc_read(uint32_t tid, const char *name, struct buf *text);

/* The last number on a line of a `status` file, as "Uid" or "NSpid"; -1 if there is none. */
int64_t proc_status_number(const char *status, const char *key);

/* The same of a thread's. */
int64_t task_status_number(uint32_t tid, const char *key);

struct schedstat {
	uint64_t cpu_ns;       /* of a running thread, as of the latest tick */
	uint64_t run_delay_ns; /* of the waits for a CPU that have ended */
	uint64_t turns;        /* on a CPU, that have begun */
};

/* False if the thread is gone, or the kernel keeps no such account. */
bool task_schedstat(uint32_t tid, struct schedstat *stat);

/* Its times are rounded down to hundredths of a second. */
struct proc_stat {
	char state;
	uint32_t parent, group;
	uint32_t cpu; /* where it runs, waits to run, or ran last */
	uint64_t user_ns, system_ns;
	uint64_t children_user_ns, children_system_ns; /* of the reaped ones, and of theirs */
	uint64_t started;                              /* on CLOCK_BOOTTIME */
};

/* False if it is gone. A process's times are those of all its threads. */
bool process_stat(uint32_t pid, struct proc_stat *stat);
bool thread_stat(uint32_t tid, struct proc_stat *stat);

/* The kernel's letter, such as R for running or runnable; 0 if there is no such task. */
char task_state(uint32_t tid);

static inline bool task_state_is_alive(char state)
{
	return state && state != 'Z' && state != 'X';
}

/* Appends the names that are numbers, in the folder's order: tasks come oldest first. */
void folder_numbers(const char *path, number_list *numbers);

/* Appends the threads that a process has now, oldest first. */
void process_threads(uint32_t pid, number_list *tids);

/* Its oldest thread but `except` that still has its memory, or 0. The main one may end first. */
uint32_t process_living_thread(uint32_t pid, uint32_t except);

/* Returns how much of a process's memory could be copied. */
static inline size_t process_memory_read(int32_t pid, uint64_t address, void *to, size_t size)
{
	struct iovec here = {to, size}, there = {(void *)(uintptr_t)address, size};
	ssize_t done = process_vm_readv(pid, &here, 1, &there, 1, 0);

	return done < 0 ? 0 : (size_t)done;
}
