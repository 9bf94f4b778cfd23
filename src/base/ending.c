#include "base/ending.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

#ifndef sigev_notify_thread_id
#define sigev_notify_thread_id _sigev_un._tid /* glibc lacks the name that the manual uses */
#endif

#define TICK_NS (100 * NS_PER_MS)

enum {
	TICK_SIGNAL = SIGURG, /* which nobody else uses, and whose default does no harm */
	PATIENT_TICKS = 20,
	HASTY_TICKS = 2,
	ECHO_MS = 500, /* timeout(1), for one, sends each signal twice */
};

/* Signals belong to the process, and so does this. */
static struct {
	atomic_bool is_held, is_asked, is_from_terminal, is_repeated, has_given_up;
	atomic_uint asked_ms;
} ending;

static void ending_signals(sigset_t *signals)
{
	struct sigaction hangup;

	sigemptyset(signals);
	sigaddset(signals, SIGINT);
	sigaddset(signals, SIGTERM);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(signals, SIGHUP);
}

void ending_hold(void)
{
	sigset_t signals;

	ending_signals(&signals);
	sigaddset(&signals, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	ending.is_held = true;
}

void ending_hold_with_children(sigset_t *signals)
{
	ending_hold();
	ending_signals(signals);
	sigaddset(signals, SIGCHLD);
	pthread_sigmask(SIG_BLOCK, signals, NULL);
}

void ending_note(int signal, int code)
{
	unsigned now_ms = (unsigned)(clock_now_ns() / NS_PER_MS);

	if (signal != SIGINT && signal != SIGTERM && signal != SIGHUP)
		return;
	if (signal == SIGINT && code == SI_KERNEL)
		ending.is_from_terminal = true;
	if (!ending.is_asked)
		ending.asked_ms = now_ms;
	else if ((int)(now_ms - ending.asked_ms) > ECHO_MS && signal != SIGHUP)
		ending.is_repeated = true;
	ending.is_asked = true;
}

bool ending_is_asked(void)
{
	sigset_t signals;
	siginfo_t info;

	ending_signals(&signals);
	while (ending.is_held && sigtimedwait(&signals, &info, &(struct timespec){0}) > 0)
		ending_note(info.si_signo, info.si_code);
	return ending.is_asked;
}

bool ending_is_from_terminal(void)
{
	return ending.is_from_terminal;
}

/* The browser leaves a signal pending, to die by it once the screen is restored. */
static bool is_pending(void)
{
	sigset_t signals, pending;

	ending_signals(&signals);
	sigpending(&pending);
	sigandset(&pending, &pending, &signals);
	return !sigisemptyset(&pending);
}

/* A full pipe has room again only after a whole page is read: long, with a slow reader. */
static bool reader_has_moved(struct patience *patience)
{
	int before = patience->unread;

	return ioctl(patience->fd, FIONREAD, &patience->unread) == 0 && patience->unread < before;
}

/* This also stops a library that would try again for ever. */
static void give_up(struct patience *patience)
{
	int unwritable = open("/", O_PATH | O_CLOEXEC);

	dup3(unwritable, patience->fd, O_CLOEXEC);
	close(unwritable);
	patience->is_over = true;
	ending.has_given_up = true;
}

static void look(struct patience *patience)
{
	bool is_asked = ending_is_asked() || is_pending();

	if (reader_has_moved(patience) || !is_asked)
		patience_renew(patience);
	/* Standard error is often the very output that was given up, so it gets less time. */
	if (ending.is_repeated ||
	    ++patience->idle_ticks > (ending.has_given_up ? HASTY_TICKS : PATIENT_TICKS))
		give_up(patience);
}

static void on_tick(int signal, siginfo_t *info, void *context)
{
	struct patience *patience = info->si_code == SI_TIMER ? info->si_value.sival_ptr : NULL;
	int saved = errno;

	(void)signal, (void)context;
	if (patience && patience->fd >= 0)
		look(patience);
	errno = saved;
}

static bool may_block(int fd)
{
	struct stat status;

	return fstat(fd, &status) != 0 || !(S_ISREG(status.st_mode) || S_ISBLK(status.st_mode));
}

void patience_begin(struct patience *patience, int fd)
{
	const struct itimerspec ticks = {{.tv_nsec = TICK_NS}, {.tv_nsec = TICK_NS}};
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID,
				 .sigev_signo = TICK_SIGNAL,
				 .sigev_value.sival_ptr = patience};
	sigset_t blocked;

	*patience = (struct patience){.fd = fd};
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
	if (!sigismember(&blocked, SIGTERM) || !may_block(fd))
		return;
	sigaction(TICK_SIGNAL, &(struct sigaction){.sa_sigaction = on_tick, .sa_flags = SA_SIGINFO},
		  NULL);
	sigdelset(&blocked, TICK_SIGNAL);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
	event.sigev_notify_thread_id = gettid();
	patience->has_timer = timer_create(CLOCK_MONOTONIC, &event, &patience->timer) == 0;
	if (patience->has_timer)
		timer_settime(patience->timer, 0, &ticks, NULL);
}

void patience_end(struct patience *patience)
{
	if (patience->has_timer)
		timer_delete(patience->timer);
	if (patience->is_over)
		errno = ECANCELED;
}
