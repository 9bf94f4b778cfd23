/* Spreads independent pieces of work over threads. */
#pragma once

#include "base/common.h"

/* The number of CPUs that this process may run on. */
unsigned parallel_default_jobs(void);

/* How many threads to run for `jobs`. Many more than CPUs would only take memory. */
unsigned parallel_threads(unsigned jobs);

/* Calls work(context, index) for each index below `count` on up to `jobs` threads, and waits. */
void parallel_for(unsigned jobs, size_t count, void (*work)(void *context, size_t index),
		  void *context);
