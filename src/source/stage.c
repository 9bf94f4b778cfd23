#include "source/stage.h"

/* Of a sample: its chain, or its registers, its first frames and what follows its stack copy. */
static void prefetch_ends(const struct record_ref *ref)
{
	enum { LINES = 8 };

	if (ref->is_routine || !ref->size)
		return;
	prefetch_lines(ref->record, 0, MIN(ref->size / CACHE_LINE + 1u, LINES));
	prefetch_lines(ref->record, ref->size - sizeof(uint64_t), 1);
}

static enum step ordered_next(struct stage *stage, const struct event **event, struct error *err)
{
	struct ordered_stage *self = CONTAINER_OF(stage, struct ordered_stage, stage);
	struct record_ref ref;

	while (!order_pop(&self->order, self->settled, &ref)) {
		if (self->ended) {
			order_free(&self->order);
			self->order = (struct order){0};
			return STEP_END;
		}
		/* Once before each read, which may block. */
		self->has_paused = !self->has_paused;
		if (self->has_paused)
			return self->source->will_change ? STEP_SYNC : STEP_IDLE;
		enum source_status status = self->source->ops->read(self->source, &self->order.refs,
								    &self->settled, err);

		if (status == SOURCE_FAILED)
			return STEP_FAILED;
		if (status == SOURCE_END) {
			self->ended = true;
			self->settled = UINT64_MAX;
		}
		order_admit(&self->order);
	}
	if (self->order.next < self->order.count)
		prefetch_ends(&self->order.merged[self->order.next]);
	self->source->ops->decode(self->source, ref, self->slot);
	*event = self->slot;
	return STEP_EVENT;
}

size_t ordered_stage_peek(struct ordered_stage *self, const struct record_ref **refs)
{
	struct order *order = &self->order;

	if (order->next == order->count)
		order_merge(order, self->settled);
	*refs = order->merged + order->next;
	return order->count - order->next;
}

static void ordered_free(struct stage *stage)
{
	order_free(&CONTAINER_OF(stage, struct ordered_stage, stage)->order);
}

struct ordered_stage *ordered_stage_new(struct source *source)
{
	struct ordered_stage *self = NEW(struct ordered_stage);

	self->stage = (struct stage){.next = ordered_next, .release = ordered_free};
	self->source = source;
	self->slot = &self->event;
	return self;
}

void stages_free(struct stage *last, const struct stage *kept)
{
	for (struct stage *upstream; last != kept; last = upstream) {
		upstream = last->upstream;
		if (last->release)
			last->release(last);
		free(last);
	}
}
