/* Facts about the machine that sonde runs on, and about what this process may do there. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>
#include <time.h>

#include "arch/arch.h"
#include "base/parse.h"

/* perf_event_open(2), with close-on-exec. */
int counter_open(const struct perf_event_attr *attr, pid_t tid, int cpu, int group_fd,
		 unsigned long flags);

/* A number from /proc/sys/kernel, such as "perf_event_paranoid". */
int64_t host_setting(const char *name, int64_t fallback);

void host_online_cpus(number_list *cpus);

/* Those that are online, and those that may come online without new hardware. */
void host_present_cpus(number_list *cpus);

/* Whether a CAP_* is effective towards the kernel itself, and not only in a user namespace. */
bool host_has_capability(unsigned capability);

enum namespace_kind { NAMESPACE_PID, NAMESPACE_USER };
bool host_is_in_first_namespace(enum namespace_kind kind);

/* perf_event_paranoid as it applies to this process: -1 with CAP_PERFMON or CAP_SYS_ADMIN. */
int64_t host_paranoia(void);

/* The bytes of ring buffers that this process may map; UINT64_MAX if there is no limit. */
uint64_t host_lockable_bytes(void);

size_t host_page_size(void);

/* The ELF image that the kernel maps into this process; empty if there is none. */
struct bytes host_vdso(void);

/* The CPU's time-stamp counter; 0 where a program cannot read one. */
uint64_t host_cycles(void);

/*
 * When, on clock_now_ns(), a chore may be done again so that it takes a fiftieth of a CPU at most.
 * It began when the calling thread had used `cpu_ns`.
 */
uint64_t host_rest_until(uint64_t cpu_ns);

/* NULL on a CPU that we have no table for. */
const struct arch *host_arch(void);

/* Allows as many open files as may be had. Children that are started later inherit the limit. */
void host_raise_file_limit(void);

/* Closes the descriptors from `first` on, but for some, which are sorted. Safe after a fork. */
void close_all_but(uint32_t first, const uint32_t *kept, size_t count);

/* Asks that the calling thread be run soon after it wakes, as far as privileges allow. */
void host_make_thread_prompt(void);

/* Likewise, but at once: for a thread that runs for microseconds at a time. */
void host_make_thread_urgent(void);

/* Moves the calling thread to a CPU for good. False if that is offline, or outside its cpuset. */
bool host_bind_thread(uint32_t cpu);

/* Lists from /proc and /sys; what cannot be read is empty. The names without a dot, sorted. */
void folder_names(const char *path, string_list *names);

/* Appends the lines that are not empty. */
void file_lines(const char *path, string_list *lines);
