/* What a recording has shown of each living thread so far. All zeroes is empty. */
#pragma once

#include "run/session.h"

struct sighting {
	int32_t pid;
	uint32_t comm; /* an id in session.names */

	/* Of the events that it fired itself, which show that it is recorded; or 0. */
	uint64_t last_event;
	uint64_t last_switch_out;
};

struct sightings {
	struct map by_tid;
	VEC(uint8_t) roles;  /* by kind of event */
	bool knows_switches; /* the recording has each switch away from a recorded thread */
};

/* Forgets all, for the events of this recording. */
void sightings_start(struct sightings *sightings, const struct recording *recording);
void sightings_observe(struct sightings *sightings, const struct resolved_event *resolved);
void sightings_free(struct sightings *sightings);

/* NULL for a thread that has not been seen. */
static inline const struct sighting *sightings_find(const struct sightings *sightings, int32_t tid)
{
	return map_get(&sightings->by_tid, (uint32_t)tid);
}

/* Whether the thread is known to have kept its CPU from that time up to now. */
bool sightings_show_stay(const struct sightings *sightings, int32_t tid, uint64_t since);
