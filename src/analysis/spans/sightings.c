#include "analysis/spans/sightings.h"

#define SWITCH_EVENT "sched:sched_switch"

enum role {
	ROLE_UNKNOWN,
	ROLE_OWN,
	ROLE_SWITCH_OUT,
	ROLE_FOREIGN, /* it is recorded for the task that it is about, whoever fires it */
};

void sightings_free(struct sightings *sightings)
{
	map_free_with_values(&sightings->by_tid);
	vec_free(&sightings->roles);
}

void sightings_start(struct sightings *sightings, const struct recording *recording)
{
	sightings_free(sightings);
	sightings->knows_switches = false;
	vec_each(desc, &recording->events)
		sightings->knows_switches |=
			(*desc)->reports_switches ||
			(streq((*desc)->name, SWITCH_EVENT) && (*desc)->period == 1);
}

static enum role role_of(struct sightings *sightings, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;

	if (event->type == EVENT_SWITCH)
		return event->context_switch.out ? ROLE_SWITCH_OUT : ROLE_OWN;
	if (event->type != EVENT_SAMPLE)
		return ROLE_FOREIGN;
	uint8_t *role = vec_slot(&sightings->roles, resolved->kind);
	const char *name = event->desc->name;

	if (*role != ROLE_UNKNOWN)
		return *role;
	if (starts_with(name, "sched:sched_wak") || starts_with(name, "sched:sched_stat"))
		return *role = ROLE_FOREIGN;
	return *role = streq(name, SWITCH_EVENT) ? ROLE_SWITCH_OUT : ROLE_OWN;
}

void sightings_observe(struct sightings *sightings, const struct resolved_event *resolved)
{
	const struct event *event = resolved->event;

	if (event->tid <= 0)
		return;
	union map_value *slot = map_slot(&sightings->by_tid, (uint32_t)event->tid);

	if (event->type == EVENT_EXIT) {
		free(slot->pointer);
		map_remove(&sightings->by_tid, (uint32_t)event->tid);
		return;
	}
	if (!slot->pointer)
		slot->pointer = NEW(struct sighting);
	struct sighting *thread = slot->pointer;
	enum role role = role_of(sightings, resolved);

	thread->pid = event->pid;
	thread->comm = resolved->comm;
	if (role == ROLE_FOREIGN || event->time == TIME_UNKNOWN)
		return;
	thread->last_event = event->time;
	if (role == ROLE_SWITCH_OUT)
		thread->last_switch_out = event->time;
}

bool sightings_show_stay(const struct sightings *sightings, int32_t tid, uint64_t since)
{
	const struct sighting *thread = sightings_find(sightings, tid);

	/* Each CPU has an idle task of its own. */
	return tid == 0 || (sightings->knows_switches && thread && thread->last_switch_out < since);
}
