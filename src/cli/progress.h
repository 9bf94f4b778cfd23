/*
 * One line on a terminal's standard error that says what takes so long, from the first second on.
 * A thread of its own draws it, so it also ticks while one long call reads debug information.
 */
#pragma once

#include <pthread.h>

#include "base/common.h"

/* All zeroes shows nothing. */
struct progress {
	_Atomic uint64_t bytes, total; /* the reader sets these; `total` is 0 when unknown */
	_Atomic bool has_read_all;
	bool is_running;
	pthread_t thread;
	int stop_fd;
};

void progress_start(struct progress *progress);
void progress_stop(struct progress *progress); /* erases the line */
