#include "source/prescan.h"

#include <pthread.h>

#include "source/open.h"
#include "source/stage.h"

struct prescan {
	pthread_mutex_t lock;
	bool has_begun, has_failed;
	struct prescan_result result;
	struct arena names;

	/* While it is under way. */
	struct source *again;
	struct stage *ordered;
	struct loss_tracker tracker;
	struct map switches; /* the time of each CPU's last */
	VEC(bool) is_seen;   /* by event */
};

struct prescan *prescan_new(void)
{
	struct prescan *self = NEW(struct prescan);

	pthread_mutex_init(&self->lock, NULL);
	self->result.first_sample = TIME_UNKNOWN;
	return self;
}

static void begin(struct prescan *self, const struct source *source)
{
	struct error err; /* the first reading reports it */

	self->has_begun = true;
	self->again = source->ops->reopen ? source->ops->reopen(source, &err)
					  : recording_open(source->recording.path, &err);
	self->has_failed = !self->again;
	if (self->again)
		self->ordered = ordered_stage_new(self->again);
}

static void end(struct prescan *self)
{
	struct prescan_result *result = &self->result;

	loss_tracker_close(&self->tracker);
	loss_windows_add_all(&result->losses, &self->tracker.losses);
	result->first_sample = MIN(result->first_sample, result->last_sample);
	loss_tracker_free(&self->tracker);
	map_free(&self->switches);
	vec_free(&self->is_seen);
	stages_free(self->ordered);
	source_close(self->again);
	self->again = NULL;
}

static void note_sample(struct prescan *self, const struct event *event)
{
	struct prescan_result *result = &self->result;
	const struct event_desc *desc = event->desc;
	bool *is_seen = vec_slot(&self->is_seen, desc->index);

	if (event->time != TIME_UNKNOWN) {
		result->first_sample = MIN(result->first_sample, event->time);
		result->last_sample = MAX(result->last_sample, event->time);
	}
	if (!*is_seen)
		vec_push(&result->events,
			 ((struct event_desc){.name = arena_strdup(&self->names, desc->name),
					      .class = desc->class,
					      .config = desc->config}));
	*is_seen = true;
}

static void advance(struct prescan *self)
{
	const struct event *event;
	struct error err;
	enum step step = stage_next(self->ordered, &event, &err);

	if (step >= STEP_END)
		end(self);
	if (step != STEP_EVENT)
		return;
	if (event->type == EVENT_SAMPLE)
		note_sample(self, event);
	else if (event->type == EVENT_GAP)
		vec_push(&self->result.gaps,
			 ((struct told_gap){
				 event->gap.cause, event->cpu, event->time,
				 loss_tracker_last_sample(&self->tracker, event),
				 map_slot(&self->switches, (uint32_t)event->cpu)->number}));
	else if (event->type == EVENT_SWITCH && event->time != TIME_UNKNOWN)
		map_slot(&self->switches, (uint32_t)event->cpu)->number = event->time;
	loss_tracker_observe(&self->tracker, event, &self->again->recording);
}

const struct prescan_result *prescan(const struct source *source)
{
	struct prescan *self = source->prescan;

	if (!source->can_be_read_twice)
		return NULL;
	pthread_mutex_lock(&self->lock);
	if (!self->has_begun)
		begin(self, source);
	while (self->again)
		advance(self);
	pthread_mutex_unlock(&self->lock);
	return self->has_failed ? NULL : &self->result;
}

void prescan_free(struct prescan *self)
{
	if (!self)
		return;
	if (self->again)
		end(self);
	vec_free(&self->result.gaps);
	vec_free(&self->result.events);
	loss_windows_free(&self->result.losses);
	arena_free(&self->names);
	pthread_mutex_destroy(&self->lock);
	free(self);
}
