#include "source/prescan.h"

#include "base/lock.h"
#include "event/tracing_data.h"
#include "source/open.h"
#include "source/stage.h"
#include "tracefmt/tracefmt.h"

struct known_event {
	bool is_seen;
	const struct trace_format *teacher;
};

struct prescan {
	pthread_mutex_t lock;
	bool has_begun, has_failed;
	struct prescan_result result;
	lesson_list lessons;
	struct arena arena;

	/* While it is under way. */
	struct source *again;
	struct stage *ordered;
	struct loss_tracker tracker;
	struct map switches; /* the time of each CPU's last */
	struct trace_catalog *pupil;
	VEC(struct known_event) known; /* by event */
};

struct prescan *prescan_new(void)
{
	return NEW(struct prescan);
}

static void begin(struct prescan *self, const struct source *source)
{
	struct error err; /* the first reading reports it */

	self->has_begun = true;
	self->result.first_sample = TIME_UNKNOWN;
	self->again = source->ops->reopen ? source->ops->reopen(source, &err)
					  : recording_open(source->recording.path, &err);
	self->has_failed = !self->again;
	if (!self->again)
		return;
	self->ordered = &ordered_stage_new(self->again)->stage;
	self->pupil = trace_catalog_new(
		&(struct trace_target){.big_endian = self->again->recording.big_endian,
				       .word_size = self->again->recording.word_size});
}

static void end(struct prescan *self)
{
	struct prescan_result *result = &self->result;

	loss_tracker_close(&self->tracker);
	loss_windows_add_all(&result->losses, &self->tracker.losses);
	result->first_sample = MIN(result->first_sample, result->last_sample);
	loss_tracker_free(&self->tracker);
	map_free(&self->switches);
	vec_free(&self->known);
	trace_catalog_free(self->pupil);
	stages_free(self->ordered, NULL);
	source_close(self->again);
	self->again = NULL;
}

static struct known_event meet_event(struct prescan *self, const struct event_desc *desc)
{
	const struct tracepoint_format *text =
		desc->class == EVENT_CLASS_TRACEPOINT
			? tracing_data_format(&self->again->recording, desc->config)
			: NULL;
	struct error err;
	const struct trace_format *format =
		text ? trace_catalog_add(self->pupil, text->system, text->text, &err) : NULL;

	vec_push(&self->result.events,
		 ((struct event_desc){.name = arena_strdup(&self->arena, desc->name),
				      .class = desc->class,
				      .config = desc->config}));
	return (struct known_event){true, format && trace_format_teaches(format) ? format : NULL};
}

static void note_sample(struct prescan *self, const struct event *event)
{
	struct prescan_result *result = &self->result;
	struct known_event *known = vec_slot(&self->known, event->desc->index);
	const struct bytes *raw = &event->sample.raw;

	if (event->time != TIME_UNKNOWN) {
		result->first_sample = MIN(result->first_sample, event->time);
		result->last_sample = MAX(result->last_sample, event->time);
	}
	if (!known->is_seen)
		*known = meet_event(self, event->desc);
	if (known->teacher && event->sample.has & SAMPLE_RAW &&
	    trace_catalog_is_learning(self->pupil) &&
	    trace_catalog_learn(self->pupil, known->teacher, *raw))
		vec_push(&self->lessons,
			 ((struct lesson){
				 known->teacher->id,
				 {arena_copy(&self->arena, raw->data, raw->size), raw->size}}));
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

/* False if there is no second reading. */
static bool read_ahead(const struct source *source, bool only_lessons)
{
	struct prescan *self = source->prescan;

	if (!source->can_be_read_twice)
		return false;
	HOLD(&self->lock);
	if (!self->has_begun)
		begin(self, source);
	while (self->again && (!only_lessons || trace_catalog_is_learning(self->pupil)))
		advance(self);
	if (self->again)
		self->again->ops->rest(self->again);
	return !self->has_failed;
}

const struct prescan_result *prescan(const struct source *source)
{
	return read_ahead(source, false) ? &source->prescan->result : NULL;
}

lesson_list prescan_lessons(const struct source *source)
{
	return read_ahead(source, true) ? source->prescan->lessons : (lesson_list){0};
}

void prescan_free(struct prescan *self)
{
	if (!self)
		return;
	if (self->again)
		end(self);
	vec_free(&self->lessons);
	vec_free(&self->result.gaps);
	vec_free(&self->result.events);
	loss_windows_free(&self->result.losses);
	arena_free(&self->arena);
	free(self);
}
