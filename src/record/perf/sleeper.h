/* The stack of a thread that sleeps, read from its process where the kernel gave none. */
#pragma once

#include "record/perf/drain.h"

/* For records of the recorder's own about a thread. They are of no CPU, and of now. */
struct side_band sleeper_writer(const struct drain *drain, uint32_t pid, uint32_t tid,
				struct buf *out);

/*
 * Puts a sample as if the thread had just left a CPU, if its stack can be read. The writer's time
 * becomes one within that wait.
 */
void sleeper_put_sample(const struct drain *drain, struct side_band *writer);

/* Whether that is the only way to the stack of a wait. */
bool sleepers_lack_stacks(const struct drain *drain);
