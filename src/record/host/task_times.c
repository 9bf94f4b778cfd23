#include "record/host/task_times.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum {
	LINE_SIZE = 512, /* enough for the fields that we read */
	FIELDS_BEFORE_UTIME = 11,
};

bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

static bool read_line(const char *path, char line[LINE_SIZE])
{
	SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, line, LINE_SIZE - 1);

	line[MAX(size, 0)] = '\0';
	return size > 0;
}

static bool read_thread_file(uint32_t tid, const char *name, char line[LINE_SIZE])
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/%s", tid, tid, name);
	return read_line(path, line);
}

/* The name before it may hold any character. */
static char *from_state_on(char *stat)
{
	char *name_end = strrchr(stat, ')');

	return name_end && name_end[1] ? name_end + 2 : NULL;
}

bool task_schedstat(uint32_t tid, struct schedstat *stat)
{
	char line[LINE_SIZE], *at = line;

	if (!read_thread_file(tid, "schedstat", line))
		return false;
	stat->cpu_ns = strtoull(at, &at, 10);
	stat->run_delay_ns = strtoull(at, &at, 10);
	/* Where the accounts are switched off, no task has ever had a turn. */
	return strtoull(at, NULL, 10) != 0;
}

bool task_is_asleep(uint32_t tid)
{
	char line[LINE_SIZE];
	const char *state = read_thread_file(tid, "stat", line) ? from_state_on(line) : NULL;

	return state && !strchr("RZX", *state);
}

bool task_exists(uint32_t tid)
{
	return kill((pid_t)tid, 0) == 0 || errno != ESRCH;
}

void task_children(uint32_t tid, number_list *pids)
{
	SCOPED_FREE char *path = xasprintf("/proc/%u/task/%u/children", tid, tid);
	SCOPED_FREE char *line = file_read_line(path);
	SCOPED_STRING_LIST words = {0};

	string_list_split(&words, line ? line : "", " ");
	vec_each(word, &words)
		parse_number_list(*word, pids);
}

bool process_cpu_ns(uint32_t pid, uint64_t *ns)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid((pid_t)pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
		return false;
	*ns = timespec_ns(time);
	return true;
}

enum { USER, SYSTEM, CHILDREN_USER, CHILDREN_SYSTEM, TIME_COUNT };

static bool parse_times(char *stat, uint64_t ns[TIME_COUNT])
{
	char *at = from_state_on(stat);

	for (unsigned i = 0; at && i < FIELDS_BEFORE_UTIME; i++)
		at = strchr(at + 1, ' ');
	for (unsigned i = 0; at && i < TIME_COUNT; i++)
		ns[i] = strtoull(at, &at, 10) * (NS_PER_SEC / (uint64_t)sysconf(_SC_CLK_TCK));
	return at;
}

bool process_times(uint32_t pid, struct process_times *times)
{
	char path[32], line[LINE_SIZE];
	uint64_t ns[TIME_COUNT];

	snprintf(path, sizeof(path), "/proc/%u/stat", pid);
	if (!read_line(path, line) || !parse_times(line, ns))
		return false;
	*times = (struct process_times){ns[CHILDREN_USER] + ns[CHILDREN_SYSTEM],
					ns[USER] + ns[CHILDREN_USER],
					ns[SYSTEM] + ns[CHILDREN_SYSTEM]};
	return true;
}

void thread_add_times(uint32_t tid, uint64_t *user_ns, uint64_t *system_ns)
{
	char line[LINE_SIZE];
	uint64_t ns[TIME_COUNT];

	if (!read_thread_file(tid, "stat", line) || !parse_times(line, ns))
		return;
	*user_ns += ns[USER];
	*system_ns += ns[SYSTEM];
}

bool ended_child_cpu_ns(uint32_t pid, uint64_t *ns)
{
	struct rusage usage;
	siginfo_t end = {0};

	/* The C library's waitid() has no place for the usage. */
	if (syscall(SYS_waitid, P_PID, pid, &end, WEXITED | WNOHANG | WNOWAIT, &usage) != 0 ||
	    !end.si_pid)
		return false;
	*ns = timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
	return true;
}

uint64_t host_tick_ns(void)
{
	struct timespec tick = {0};

	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	return timespec_ns(tick);
}
