#include "record/host/workload.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/ending.h"
#include "base/file.h"
#include "base/map.h"
#include "base/proc.h"
#include "base/vec.h"
#include "record/host/host.h"

#define INTERRUPTED_GRACE_NS NS_PER_SEC
#define TERMINATION_NS (2 * NS_PER_SEC)

static _Noreturn void run_when_told(int gate, char *const *argv, bool stdout_to_stderr)
{
	sigset_t none;
	char go;
	int failure;

	if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
		if (stdout_to_stderr)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		execvp(argv[0], argv);
		failure = errno;
		send(gate, &failure, sizeof(failure), MSG_NOSIGNAL);
	}
	_exit(127);
}

bool workload_prepare(struct workload *workload, char *const *argv, bool stdout_to_stderr,
		      struct error *err)
{
	int ends[2];

	*workload = (struct workload){.name = argv[0], .gate = -1};
	/* If our parent ignored SIGCHLD, the kernel would throw the status away. */
	signal(SIGCHLD, SIG_DFL);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_errno(err, "cannot start %s", argv[0]);
	pid_t pid = fork();
	if (pid == 0) {
		close(ends[0]);
		run_when_told(ends[1], argv, stdout_to_stderr);
	}
	if (pid < 0) {
		error_errno(err, "cannot start %s", argv[0]);
		close_fd(&ends[0]);
	}
	close(ends[1]);
	workload->pid = MAX(pid, 0);
	workload->gate = ends[0];
	return pid > 0;
}

bool workload_start(struct workload *workload, struct error *err)
{
	int failure = 0;

	if (send(workload->gate, "", 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(read(workload->gate, &failure, sizeof(failure))) < 0)
		failure = errno;
	close_fd(&workload->gate);
	if (failure)
		workload_poll(workload, true);
	errno = failure;
	return !failure || error_errno(err, "cannot run %s", workload->name);
}

bool workload_has_ended(const struct workload *workload)
{
	siginfo_t end = {0};

	return waitid(P_PID, (id_t)workload->pid, &end, WEXITED | WNOHANG | WNOWAIT) != 0 ||
	       end.si_pid;
}

bool workload_poll(struct workload *workload, bool wait)
{
	int status;

	if (workload->pid && !workload->ended &&
	    wait4(workload->pid, &status, wait ? 0 : WNOHANG, &workload->usage) == workload->pid) {
		workload->ended = true;
		workload->status =
			WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	}
	return workload->ended;
}

bool workload_await(struct workload *workload)
{
	sigset_t signals;
	siginfo_t info;

	ending_hold_with_children(&signals);
	while (!workload_poll(workload, false)) {
		if (sigwaitinfo(&signals, &info) > 0 && info.si_signo != SIGCHLD) {
			ending_note(info.si_signo, info.si_code);
			return false;
		}
	}
	return true;
}

struct descendant {
	pid_t pid, parent;
	uint64_t start_time; /* tells it from a later process with the same pid */
};

typedef VEC(struct descendant) descendant_list;

/* False if it has ended, or is in another process group. */
static bool describe(pid_t pid, struct descendant *process)
{
	struct proc_stat stat;

	if (!thread_stat((uint32_t)pid, &stat) || stat.state == 'Z')
		return false;
	*process = (struct descendant){pid, (pid_t)stat.parent, stat.started};
	return (pid_t)stat.group == getpgrp();
}

/* Those below `ancestor` that are in our process group, which a daemon is not. */
static void offspring_find(pid_t ancestor, descendant_list *found)
{
	SCOPED_VEC descendant_list group = {0};
	SCOPED_VEC number_list pids = {0};
	struct descendant member;
	struct map family = {0};

	folder_numbers("/proc", &pids);
	vec_each(pid, &pids)
		if (getpgid((pid_t)*pid) == getpgrp() && describe((pid_t)*pid, &member))
			vec_push(&group, member);
	map_slot(&family, (uint64_t)ancestor);
	/* A child is listed after its parent unless the pids have wrapped, so passes are few. */
	for (size_t known = 0; known < family.count;) {
		known = family.count;
		vec_each(process, &group) {
			if (map_find(&family, (uint64_t)process->parent) &&
			    !map_find(&family, (uint64_t)process->pid)) {
				map_slot(&family, (uint64_t)process->pid);
				vec_push(found, *process);
			}
		}
	}
	map_free(&family);
}

/* Drops those that have ended. Returns whether any is left. */
static bool offspring_remains(descendant_list *offspring)
{
	struct descendant now;
	size_t kept = 0;

	vec_each(process, offspring)
		if (describe(process->pid, &now) && now.start_time == process->start_time)
			offspring->items[kept++] = *process;
	offspring->count = kept;
	return kept;
}

static bool wait_at_most(struct workload *workload, uint64_t ns)
{
	uint64_t deadline = clock_now_ns() + ns;

	while (!workload_poll(workload, false) && clock_now_ns() < deadline)
		usleep(2000);
	return workload->ended;
}

/* One that is stopped would not act on it. */
static void ask_to_end(pid_t pid)
{
	kill(pid, SIGTERM);
	kill(pid, SIGCONT);
}

/* Returns a process that has not ended, or 0. No SIGKILL: it may be saving data. */
static pid_t terminate(struct workload *workload)
{
	SCOPED_VEC descendant_list offspring = {0};
	pid_t survivor = workload->pid;

	offspring_find(workload->pid, &offspring);
	ask_to_end(workload->pid);
	if (wait_at_most(workload, TERMINATION_NS)) {
		uint64_t deadline = clock_now_ns() + TERMINATION_NS;

		/* A shell does not pass the signal on. */
		offspring_remains(&offspring);
		vec_each(orphan, &offspring)
			ask_to_end(orphan->pid);
		while (offspring_remains(&offspring) && clock_now_ns() < deadline)
			usleep(5000);
		survivor = offspring.count ? offspring.items[0].pid : 0;
	}
	return survivor;
}

struct workload_end workload_finish(struct workload *workload)
{
	struct workload_end end = {.name = workload->name, .pid = workload->pid};

	if (!workload->pid)
		return end;
	if (workload->gate >= 0) {
		shutdown(workload->gate, SHUT_RDWR);
		close_fd(&workload->gate);
		workload_poll(workload, true);
	} else if (!wait_at_most(workload, ending_is_from_terminal() ? INTERRUPTED_GRACE_NS : 0)) {
		end.was_terminated = true;
		end.survivor = terminate(workload);
	}
	end.status = end.was_terminated && workload->status == 128 + SIGTERM ? 0 : workload->status;
	return end;
}
