/* Locks that end with a scope, and work that is done once. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/common.h"

static inline pthread_mutex_t *lock_take(pthread_mutex_t *lock)
{
	pthread_mutex_lock(lock);
	return lock;
}

static inline void lock_give(pthread_mutex_t **lock)
{
	pthread_mutex_unlock(*lock);
}

/* Holds a mutex to the end of the scope. */
#define HOLD(lock) SCOPED(lock_give) pthread_mutex_t *held __attribute__((unused)) = lock_take(lock)

/* All zeroes is not done yet. */
struct once {
	atomic_bool is_done;
	pthread_mutex_t lock;
};

/* The first thread to come does `work` while the others wait. After that it costs no lock. */
#define ONCE(once, work)                             \
	do {                                         \
		if (LIKELY((once)->is_done))         \
			break;                       \
		pthread_mutex_lock(&(once)->lock);   \
		if (!(once)->is_done)                \
			work;                        \
		(once)->is_done = true;              \
		pthread_mutex_unlock(&(once)->lock); \
	} while (0)
