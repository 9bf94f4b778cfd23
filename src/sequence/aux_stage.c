#include "arch/chain.h"
#include "auxtrace/queues.h"
#include "sequence/stages.h"

/* How far it looks ahead for AUX records. An event costs about this much beside its record. */
enum {
	WINDOW_BYTES = 256 << 20,
	EVENT_OVERHEAD = 1400,
};

struct aux_stage {
	struct stage stage;
	struct sequencer *sequencer;
	struct aux_queues *queues; /* NULL until the recording shows that it has trace */

	VEC(struct held_event *) window;
	size_t oldest, window_bytes;
	struct held_event *delivered;
	bool ended;
};

static size_t cost_of(const struct event *event)
{
	return EVENT_OVERHEAD + 2 * event->record.size;
}

static void hold(struct aux_stage *self, const struct event *event)
{
	if (self->oldest > self->window.count / 2) {
		self->window.count -= self->oldest;
		memmove(self->window.items, self->window.items + self->oldest,
			self->window.count * sizeof(struct held_event *));
		self->oldest = 0;
	}
	vec_push(&self->window, held_event_new(event));
	self->window_bytes += cost_of(event);
	aux_queues_announce(self->queues, event);
}

/* The trace knows only the calls that it saw. */
static void mark_chain_end(const struct aux_stage *self, struct event *event)
{
	if (event->type != EVENT_SAMPLE || !(event->sample.has & SAMPLE_CALLCHAIN))
		return;
	event->sample.has |= SAMPLE_TRACED_CHAIN;
	event->sample.recorded_end = event->sample.call_depth >= self->sequencer->itrace.chain_size
					     ? STACK_END_DEPTH_LIMIT
					     : STACK_END_TRACE_START;
}

static enum step deliver(struct aux_stage *self, const struct event **event, struct error *err)
{
	struct held_event *next =
		self->oldest < self->window.count ? self->window.items[self->oldest] : NULL;
	struct event *traced = aux_queues_next(self->queues, next ? &next->event : NULL);

	if (!aux_queues_check(self->queues, err))
		return STEP_FAILED;
	if (traced) {
		mark_chain_end(self, traced);
		*event = traced;
		return STEP_EVENT;
	}
	if (!next)
		return STEP_END;
	held_event_free(self->delivered);
	self->delivered = next;
	self->oldest++;
	self->window_bytes -= cost_of(&next->event);
	*event = &next->event;
	return STEP_EVENT;
}

static enum step next_with_trace(struct stage *stage, const struct event **event, struct error *err)
{
	struct aux_stage *self = CONTAINER_OF(stage, struct aux_stage, stage);

	while (!self->ended && self->window_bytes < WINDOW_BYTES) {
		enum step step = stage_next(stage->upstream, event, err);

		if (step == STEP_EVENT) {
			hold(self, *event);
		} else if (step == STEP_END) {
			self->ended = true;
			aux_queues_announce(self->queues, NULL);
		} else {
			return step;
		}
	}
	return deliver(self, event, err);
}

static enum step next_without_trace(struct stage *stage, const struct event **event,
				    struct error *err)
{
	struct aux_stage *self = CONTAINER_OF(stage, struct aux_stage, stage);
	struct sequencer *sequencer = self->sequencer;
	enum step step = stage_next(stage->upstream, event, err);

	if (LIKELY(!sequencer->source->recording.aux_info.size &&
		   (step != STEP_EVENT || (*event)->type != EVENT_AUX)) ||
	    (step != STEP_EVENT && step != STEP_END))
		return step;
	self->queues = aux_queues_new(&sequencer->source->recording, sequencer->machine,
				      &sequencer->itrace, &sequencer->trace);
	if (step == STEP_EVENT)
		hold(self, *event);
	stage->next = next_with_trace;
	return next_with_trace(stage, event, err);
}

static void aux_free(struct stage *stage)
{
	struct aux_stage *self = CONTAINER_OF(stage, struct aux_stage, stage);

	for (size_t i = self->oldest; i < self->window.count; i++)
		held_event_free(self->window.items[i]);
	vec_free(&self->window);
	held_event_free(self->delivered);
	aux_queues_free(self->queues);
	aux_stats_free(&self->sequencer->trace);
}

struct stage *aux_stage_new(struct stage *upstream, struct sequencer *sequencer)
{
	struct aux_stage *self = NEW(struct aux_stage);

	self->stage = (struct stage){next_without_trace, aux_free, upstream};
	self->sequencer = sequencer;
	sequencer->itrace.without_samples |= sequencer->as_recorded;
	return &self->stage;
}
