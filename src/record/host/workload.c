#include "record/host/workload.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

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
	pid_t pid;

	*workload = (struct workload){.name = argv[0], .gate = -1};
	/* If our parent ignored SIGCHLD, the kernel would throw the status away. */
	signal(SIGCHLD, SIG_DFL);
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
		return error_errno(err, "cannot start %s", argv[0]);
	pid = fork();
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

static bool wait_at_most(struct workload *workload, uint64_t ns)
{
	uint64_t deadline = clock_now_ns() + ns;

	while (!workload_poll(workload, false) && clock_now_ns() < deadline)
		usleep(2000);
	return workload->ended;
}

void workload_finish(struct workload *workload, uint64_t grace_ns)
{
	if (!workload->pid || workload->ended)
		return;
	if (workload->gate >= 0) {
		shutdown(workload->gate, SHUT_RDWR);
		close_fd(&workload->gate);
		workload_poll(workload, true);
	} else if (!wait_at_most(workload, grace_ns)) {
		kill(workload->pid, SIGTERM);
		if (wait_at_most(workload, TERMINATION_NS) && workload->status == 128 + SIGTERM)
			workload->status = 0;
	}
}

void workload_ending_signals(sigset_t *signals)
{
	struct sigaction hangup;

	sigemptyset(signals);
	sigaddset(signals, SIGINT);
	sigaddset(signals, SIGTERM);
	sigaddset(signals, SIGCHLD);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(signals, SIGHUP);
}
