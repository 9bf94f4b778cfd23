#include "sequence/stages.h"

struct counter_stage {
	struct stage stage;
	struct event event; /* a copy of the sample that is being split */
	uint32_t next, count;
};

static enum step counter_next(struct stage *stage, const struct event **event, struct error *err)
{
	struct counter_stage *self = CONTAINER_OF(stage, struct counter_stage, stage);

	for (;;) {
		while (self->next < self->count) {
			const struct counter_delta *counter =
				&self->event.sample.counters[self->next++];

			if (!counter->delta || !counter->desc)
				continue;
			self->event.desc = counter->desc;
			self->event.sample.period = counter->delta;
			self->event.sample.has |= SAMPLE_PERIOD;
			*event = &self->event;
			return STEP_EVENT;
		}
		enum step step = stage_next(stage->upstream, event, err);

		if (step != STEP_EVENT || (*event)->type != EVENT_SAMPLE ||
		    LIKELY(!((*event)->sample.has & SAMPLE_COUNTERS)) ||
		    !(*event)->sample.counter_count)
			return step;
		self->event = **event;
		self->next = 0;
		self->count = self->event.sample.counter_count;
	}
}

struct stage *counter_stage_new(struct stage *upstream)
{
	struct counter_stage *self = NEW(struct counter_stage);

	self->stage = (struct stage){counter_next, NULL, upstream};
	return &self->stage;
}
