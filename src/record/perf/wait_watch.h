/* What the switch records of a wall-clock profile cannot tell, and /proc can. */
#pragma once

#include "record/perf/drain.h"

/* Set `drain`, and zero the rest. The functions do nothing for any other recording. */
struct wait_watch {
	struct drain *drain;
	uint64_t lost;       /* the drain's count, when it was last seen to change */
	uint64_t calm_at;    /* when that loss counts as over; or 0 */
	uint64_t next_count; /* of a cgroup's threads */
	uint64_t last_count; /* on the events' clock */
};

/* Tells of the threads that are off the CPU already. Call it once the counters run. */
void wait_watch_start(struct wait_watch *watch);

/* Tells of them again after a loss, and of the threads that have left the target's cgroups. */
void wait_watch_look(struct wait_watch *watch);
