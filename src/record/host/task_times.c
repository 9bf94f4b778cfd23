#include "record/host/task_times.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

bool proc_is_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

bool task_is_asleep(uint32_t tid)
{
	char state = task_state(tid);

	return task_state_is_alive(state) && state != 'R';
}

bool task_exists(uint32_t tid)
{
	return kill((pid_t)tid, 0) == 0 || errno != ESRCH;
}

void task_children(uint32_t tid, number_list *pids)
{
	SCOPED_BUF text = {0};
	SCOPED_STRING_LIST words = {0};

	string_list_split(&words, proc_read(tid, "children", &text), " \n");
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
