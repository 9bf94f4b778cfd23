#include "cli/progress.h"

#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/pager.h"

enum { FIRST_MS = 1000, EVERY_MS = 200 };

/* The cursor is left at the start, so that a message in between replaces the line. */
static void draw(const struct progress *progress, uint64_t elapsed_ns)
{
	SCOPED_BUF line = {0};

	if (progress->has_read_all)
		buf_puts(&line, "naming functions");
	else
		buf_printf(&line, "read %.0f MB", (double)progress->bytes / 1e6);
	if (!progress->has_read_all && progress->total)
		buf_printf(&line, " of %.0f MB", (double)progress->total / 1e6);
	fprintf(stderr, "sonde: %s, %u s\033[K\r", buf_string(&line),
		(unsigned)(elapsed_ns / NS_PER_SEC));
}

static void *tick(void *context)
{
	const struct progress *progress = context;
	struct pollfd stop = {.fd = progress->stop_fd, .events = POLLIN};
	uint64_t start = clock_now_ns();
	bool has_drawn = false;

	while (poll(&stop, 1, has_drawn ? EVERY_MS : FIRST_MS) <= 0) {
		draw(progress, clock_now_ns() - start);
		has_drawn = true;
	}
	if (has_drawn)
		fputs("\033[K", stderr);
	return NULL;
}

void progress_start(struct progress *progress)
{
	/* A job in the background must not write over its shell's prompt. */
	if (!is_capable_terminal(STDERR_FILENO) || tcgetpgrp(STDERR_FILENO) != getpgrp())
		return;
	progress->stop_fd = eventfd(0, EFD_CLOEXEC);
	progress->is_running = progress->stop_fd >= 0 &&
			       pthread_create(&progress->thread, NULL, tick, progress) == 0;
	if (!progress->is_running)
		close_fd(&progress->stop_fd);
}

void progress_stop(struct progress *progress)
{
	if (!progress->is_running)
		return;
	eventfd_write(progress->stop_fd, 1);
	pthread_join(progress->thread, NULL);
	close_fd(&progress->stop_fd);
	progress->is_running = false;
}
