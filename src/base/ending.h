/*
 * The signals that ask sonde to end: SIGINT, SIGTERM, and SIGHUP unless it is ignored. Whoever has
 * something to tidy up holds them, and must then not wait for ever on an output that nobody reads.
 */
#pragma once

#include <signal.h>
#include <time.h>

#include "base/common.h"

/* Blocks them and SIGPIPE for good. Call it before threads are started. */
void ending_hold(void);

/* As that, and blocks SIGCHLD too. `signals` gets those to wait for. */
void ending_hold_with_children(sigset_t *signals);

/* For one who has taken a signal by sigwait() or a signalfd. Other signals are passed over. */
void ending_note(int signal, int code);

/* Whether one has come since they were held. */
bool ending_is_asked(void);

/* Whether that was Ctrl-C, which the terminal has sent to our children too. */
bool ending_is_from_terminal(void);

/*
 * Watches over this thread's writes to a pipe, a socket or a terminal, which get EINTR ten times a
 * second. Once an end is asked for, it gives up when the reader has taken nothing for two seconds,
 * or when it is asked for again. From then on every write to the descriptor fails.
 */
struct patience {
	int fd;
	timer_t timer;
	bool has_timer;
	int unread; /* bytes in the pipe at the last look */
	volatile sig_atomic_t idle_ticks, is_over;
};

/* With a negative `fd` it only interrupts. It does nothing while SIGTERM is not blocked. */
void patience_begin(struct patience *patience, int fd);

static inline void patience_renew(struct patience *patience)
{
	patience->idle_ticks = 0;
}

/* If it has given up, errno is ECANCELED afterwards. */
void patience_end(struct patience *patience);
#define SCOPED_PATIENCE SCOPED(patience_end) struct patience
