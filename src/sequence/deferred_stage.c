/*
 * The kernel can put off walking the user stack until the task returns to user space. The sample
 * then ends in a cookie, and it and every later event wait here for the chain with that cookie.
 */
#include "sequence/stages.h"

/* A task can stay in the kernel for ever. Beyond this, its sample goes on without a user chain. */
enum { MOST_WAITING_EVENTS = 1 << 17 };

struct waiter {
	struct held_event *held;
	struct waiter *next;
	struct waiter *next_of_thread;
	bool wants_chain;
};

struct deferred_stage {
	struct stage stage;
	struct waiter *first, *last;
	size_t count;
	struct map by_thread; /* the latest waiter that wants a chain */
	struct held_event *delivered;
	bool ended;
};

static bool is_deferred(const struct event *event)
{
	return event->type == EVENT_SAMPLE && event->sample.has & SAMPLE_CALLCHAIN &&
	       chain_is_deferred(event->sample.callchain);
}

static void join_chain(struct held_event *held, struct words user)
{
	struct words *chain = &held->event.sample.callchain;
	SCOPED_BUF joined = {0};

	buf_put(&joined, chain->data, (chain->count - 2) * sizeof(uint64_t));
	if (!user.count || words_at(user, 0) != CHAIN_USER)
		buf_put_uint(&joined, CHAIN_USER, sizeof(uint64_t), chain->big_endian);
	buf_put(&joined, user.data, user.count * sizeof(uint64_t));
	chain->data = arena_copy(&held->storage, joined.data, joined.size);
	chain->count = (uint32_t)(joined.size / sizeof(uint64_t));
}

/* Ends the wait of all the thread's samples: a task has one cookie at a time. */
static void release_thread(struct deferred_stage *self, int32_t tid,
			   const struct deferred_chain_event *found)
{
	for (struct waiter *waiter = map_get(&self->by_thread, (uint32_t)tid); waiter;
	     waiter = waiter->next_of_thread) {
		struct words chain = waiter->held->event.sample.callchain;

		if (found && found->cookie == words_at(chain, chain.count - 1))
			join_chain(waiter->held, found->chain);
		waiter->wants_chain = false;
	}
	map_remove(&self->by_thread, (uint32_t)tid);
}

static void enqueue(struct deferred_stage *self, const struct event *event)
{
	struct waiter *waiter = NEW(struct waiter);

	if (event->type == EVENT_DEFERRED_CHAIN)
		release_thread(self, event->tid, &event->deferred_chain);
	else if (event->type == EVENT_EXIT)
		release_thread(self, event->tid, NULL);
	waiter->held = held_event_new(event);
	waiter->wants_chain = is_deferred(event);
	if (waiter->wants_chain) {
		union map_value *latest = map_slot(&self->by_thread, (uint32_t)event->tid);

		waiter->next_of_thread = latest->pointer;
		latest->pointer = waiter;
	}
	*(self->first ? &self->last->next : &self->first) = waiter;
	self->last = waiter;
	self->count++;
}

static struct held_event *dequeue(struct deferred_stage *self)
{
	struct waiter *waiter = self->first;
	struct held_event *held = waiter->held;

	if (waiter->wants_chain)
		release_thread(self, held->event.tid, NULL);
	self->first = waiter->next;
	self->count--;
	free(waiter);
	return held;
}

static enum step deferred_next(struct stage *stage, const struct event **event, struct error *err)
{
	struct deferred_stage *self = CONTAINER_OF(stage, struct deferred_stage, stage);

	while (!self->first ||
	       (self->first->wants_chain && !self->ended && self->count < MOST_WAITING_EVENTS)) {
		enum step step = stage_next(stage->upstream, event, err);

		if (step == STEP_END && self->first)
			self->ended = true;
		else if (step != STEP_EVENT || LIKELY(!self->first && !is_deferred(*event)))
			return step;
		else
			enqueue(self, *event);
	}
	held_event_free(self->delivered);
	self->delivered = dequeue(self);
	*event = &self->delivered->event;
	return STEP_EVENT;
}

static void deferred_free(struct stage *stage)
{
	struct deferred_stage *self = CONTAINER_OF(stage, struct deferred_stage, stage);

	while (self->first)
		held_event_free(dequeue(self));
	held_event_free(self->delivered);
	map_free(&self->by_thread);
}

struct stage *deferred_stage_new(struct stage *upstream)
{
	struct deferred_stage *self = NEW(struct deferred_stage);

	self->stage = (struct stage){deferred_next, deferred_free, upstream};
	return &self->stage;
}
