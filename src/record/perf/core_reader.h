/*
 * Sights a sample's frames without BPF. They are gone a microsecond after the thread runs on, so no
 * other CPU is quick enough. A thread that is bound to the sample's own CPU is woken by the sample,
 * and so preempts the target before that is back in user mode. The scheduler need not let it: a
 * sighting is kept only if the scheduler's own accounts show that the target stood still.
 */
#pragma once

#include "arch/arch.h"
#include "perfdata/layout.h"
#include "record/perf/ring_set.h"
#include "record/perf/sighter.h"

/* The samples of one event. */
struct sighted_event {
	struct layout layout;
	bool is_wait; /* a thread gives one whenever it leaves a CPU */
};

/* What the readers of all CPUs share. It does not change while they run. */
struct core_reading {
	struct runtime_watch *watch;
	struct sightings *sightings;
	const struct arch *arch;
	struct map events; /* a sighted_event, by the id of each of its counters */
	int drain_fd;      /* an eventfd, for when a ring should be drained */
};

/* NULL if no thread may run on that CPU. Both pointers must outlive it. */
struct core_reader *core_reader_start(const struct core_reading *shared,
				      const struct cpu_rings *rings);

/* Whether each sample of one of that CPU's counters wakes it. */
void core_reader_subscribe(const struct core_reader *reader, int counter_fd, bool is_on);

/* It may be on only while all those counters wake it. Both take NULL. */
void core_reader_switch(struct core_reader *reader, bool is_on);
void core_reader_stop(struct core_reader *reader);
