/*
 * Gets sightings (language/sightings.h) for the samples that no BPF program sees: a reader on each
 * CPU, for as long as the target holds a run time that needs them. It serves the draining thread.
 */
#pragma once

#include "record/perf/counters.h"
#include "record/perf/ring_set.h"
#include "record/perf/runtime_watch.h"

struct sighting_crew;

/* It borrows all of these. */
struct sighting_crew_options {
	const struct event_list *events;
	const struct counter_set *counters;
	const struct target *target;
	const struct ring_set *rings;
	struct sightings *sightings;
};

/* `*crew` stays NULL if the events need none. The functions below take that. */
bool sighting_crew_new(struct sighting_crew **crew, const struct sighting_crew_options *options,
		       struct error *err);
void sighting_crew_free(struct sighting_crew *crew);

/* It must be told of the side band. */
struct runtime_watch *sighting_crew_watch(const struct sighting_crew *crew);

/* When this is readable, call sighting_crew_review() and drain the rings. -1 without a crew. */
int sighting_crew_fd(const struct sighting_crew *crew);

/* Starts or stops the readers. With `waits`, it first learns of all that has been drained. */
void sighting_crew_review(struct sighting_crew *crew, bool waits);

/* Whether the readers see each ring fill. Polling a ring would then wake at every sample. */
bool sighting_crew_minds_rings(const struct sighting_crew *crew);

/*
 * For a thread that sleeps. If it has not woken since `stopped` was true of it, keep the result as
 * the sighting of its sample.
 */
bool sighting_crew_look(struct sighting_crew *crew, uint32_t pid, struct stopped_thread stopped);
void sighting_crew_keep(struct sighting_crew *crew, uint32_t tid, uint64_t time);
