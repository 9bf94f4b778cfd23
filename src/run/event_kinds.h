/*
 * Which recorded events add up: those of one name in several recordings, and the halves of one
 * event on a hybrid CPU. Together they are a kind. The periods of different kinds never add.
 */
#pragma once

#include "base/intern.h"
#include "event/recording.h"
#include "run/weight.h"

struct event_kind {
	const char *name;
	const struct event_desc *desc; /* the first */

	/* In the chosen times and CPUs, before the other filters. */
	uint64_t samples, period;
	uint64_t unsampled; /* the part of the period that no sample stands for */
	uint64_t first_period;
	bool is_uneven; /* counting its samples does not give its shares */
};

static inline struct weight event_kind_weight(const struct event_kind *kind)
{
	return (struct weight){kind->samples, kind->period};
}

static inline void event_kind_add(struct event_kind *kind, struct weight weight, bool is_uneven)
{
	if (!kind->samples && weight.samples)
		kind->first_period = weight.period / weight.samples;
	kind->is_uneven |= is_uneven || !weight.samples ||
			   weight.period != kind->first_period * weight.samples;
	kind->samples += weight.samples;
	kind->period += weight.period;
	kind->unsampled += weight.samples ? 0 : weight.period;
}

/* The mean period of the samples; without any, what the recorder asked for. It is never 0. */
uint64_t event_kind_mean_period(const struct event_kind *kind);

typedef VEC(struct event_kind) event_kind_list;
typedef VEC(uint32_t) kind_id_list;

/* All zeroes is empty. It owns the kinds' names. */
struct kind_index {
	bool keeps_cores_apart;
	struct intern kinds, counted, wholes;
	VEC(uint32_t) counts;           /* by id in `counted` */
	VEC(struct whole_event) joined; /* by id in `wholes` */
	struct arena names;
};

/* Extends `ids`, by event_desc.index, to the events that a stream's recording has now. */
void kind_index_extend(struct kind_index *index, event_kind_list *kinds, uint32_t stream,
		       const struct recording *recording, kind_id_list *ids);

void kind_index_free(struct kind_index *index);

/* From worse to better. A name on the command line stands for the events that it matches best. */
enum event_match {
	EVENT_DIFFERS,
	EVENT_GOES_ON,    /* "cycles" for "cycles:u" */
	EVENT_HAS_SYSTEM, /* "sched_switch" for "sched:sched_switch" */
	EVENT_IS_EXACT,
};

enum event_match event_match(const char *wanted, const char *name);

/* By the name of its kind, or as it was recorded, such as one half of a hybrid CPU's. */
enum event_match event_match_recorded(const char *wanted, const struct event_kind *kind,
				      const struct event_desc *desc);
