/* Notices what the kernel tells in no record: new modules, and CPUs that come online. */
#pragma once

#include "base/parse.h"
#include "record/host/side_band.h"
#include "record/host/target.h"

struct host_watch {
	const struct target *target;
	bool sees_kernel;    /* the caller has synthesized it, and wants its new modules */
	bool has_cpu_events; /* the caller has events that belong to a CPU, and end with it */
	int uevents_fd;      /* counts every change of devices and modules */
	char uevents[24];
	size_t possible_count, online_count; /* of CPUs */
	uint64_t next_look;  /* at the CPUs, even if nothing seems to have changed */
	VEC(uint64_t) lives; /* by CPU: new each time that it comes online, and 0 while it is not */
	number_list arrivals; /* the CPUs that came; the caller records them, and empties this */
	string_list modules;  /* that were synthesized so far */
};

/* Call it before the counters are opened. The target must outlive the watch. */
void host_watch_init(struct host_watch *watch, const struct target *target);
void host_watch_free(struct host_watch *watch);

/* Writes records for what has changed since the last look. It is quick if nothing has. */
void host_watch_look(struct host_watch *watch, struct side_band writer);

/* Whether a CPU is offline that would need events of its own when it returns. */
static inline bool host_watch_awaits_cpus(const struct host_watch *watch)
{
	return watch->has_cpu_events && watch->online_count < watch->possible_count;
}
