/* What the recorder's threads have in common. */
#pragma once

#include <errno.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"

static inline bool thread_start(pthread_t *thread, void *(*run)(void *), void *context,
				struct error *err)
{
	errno = pthread_create(thread, NULL, run, context);
	return errno == 0 || error_errno(err, "cannot start a thread");
}

static inline void condition_wait_ns(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t ns)
{
	uint64_t end = clock_now_ns() + ns;
	struct timespec deadline = {(time_t)(end / NS_PER_SEC), (long)(end % NS_PER_SEC)};

	pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline);
}
