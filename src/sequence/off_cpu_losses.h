/*
 * A CPU tells of lost records only afterwards. Meanwhile the other CPUs' records show a thread
 * leaving and returning, and not that it ran on this one in between. So the file is read ahead.
 */
#pragma once

#include "event/source.h"

/* From a CPU's last sample or switch before a loss to its report of it. */
struct blind_time {
	uint64_t after, until;
};

struct off_cpu_losses {
	VEC(struct blind_time) times; /* by their start */
	size_t begun;
	uint64_t until; /* the latest end of those that have begun */
};

/* It finds none in what can be read only once. Free `times` afterwards. */
void off_cpu_losses_find(struct off_cpu_losses *losses, const struct source *source);

/* Whether some CPU was losing records. Times must not decrease from call to call. */
bool off_cpu_losses_cover(struct off_cpu_losses *losses, uint64_t time);
