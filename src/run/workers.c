#include "run/workers.h"

#include <sched.h>

#include "base/parallel.h"

enum {
	EVENTS_IN_FLIGHT = 8192,
	SMALLEST_BATCH = 256, /* smaller ones cost more to hand over than to work on */
	FEWEST_SLOTS = 8,
	MOST_SLOTS = 128,
	SPINS = 200, /* most waits are shorter than going to sleep */
};

struct slot {
	struct batch *batch;
	bool is_done;
};

struct workers {
	struct session *session;
	size_t batch_size;

	pthread_mutex_t lock; /* for all that follows */
	pthread_cond_t has_work, has_result;
	_Atomic(uint64_t) changes;

	/* Batches are counted as they are filled, taken up by a worker, and given back. */
	uint64_t filled, begun, retired;
	struct slot slots[MOST_SLOTS];
	VEC(struct batch *) spare;
	page_ranges
		done_with; /* what the sequencer had passed when it filled the retired batches */
	bool must_be_alone, is_filling, is_lent, is_stopping;

	VEC(pthread_t) threads;
	unsigned most_threads, idle;
};

static struct slot *slot_of(struct workers *self, uint64_t number)
{
	return &self->slots[number % MOST_SLOTS];
}

static void announce(struct workers *self, bool is_for_caller)
{
	self->changes++;
	pthread_cond_signal(&self->has_result);
	if (!is_for_caller)
		pthread_cond_signal(&self->has_work);
}

static void wait_for_change(struct workers *self, pthread_cond_t *change)
{
	uint64_t seen = self->changes;
	unsigned spins = self->idle++ ? 0 : SPINS;

	pthread_mutex_unlock(&self->lock);
	while (spins-- && self->changes == seen)
		sched_yield();
	pthread_mutex_lock(&self->lock);
	if (self->changes == seen)
		pthread_cond_wait(change, &self->lock);
	self->idle--;
}

static bool may_fill(const struct workers *self, bool is_caller)
{
	uint64_t in_flight = self->filled - self->retired;

	if (self->is_filling || in_flight >= MAX(2 * (self->threads.count + 1), FEWEST_SLOTS))
		return false;
	return !self->must_be_alone || (is_caller && !in_flight);
}

static void *help(void *workers);

static void add_thread(struct workers *self)
{
	pthread_t thread;

	/* The caller works too, so a thread that cannot start only costs time. */
	if (pthread_create(&thread, NULL, help, self) == 0)
		vec_push(&self->threads, thread);
	else
		self->most_threads = 0;
}

static void fill(struct workers *self)
{
	struct batch *batch =
		self->spare.count ? self->spare.items[--self->spare.count] : NEW(struct batch);
	bool is_alone = self->filled == self->retired;

	vec_each(range, &self->done_with)
		vec_push(&batch->paging.to_release, *range);
	self->done_with.count = 0;
	self->is_filling = true;
	pthread_mutex_unlock(&self->lock);
	bool must_be_alone = batch_fill(batch, self->session, self->batch_size, is_alone);

	pthread_mutex_lock(&self->lock);
	self->is_filling = false;
	self->must_be_alone = must_be_alone;
	*slot_of(self, self->filled++) = (struct slot){.batch = batch};
	if (!must_be_alone && !self->idle && !self->is_stopping &&
	    self->threads.count < self->most_threads)
		add_thread(self);
	announce(self, false);
}

static void work(struct workers *self, struct worker *worker)
{
	struct slot *slot = slot_of(self, self->begun++);

	pthread_mutex_unlock(&self->lock);
	batch_work(slot->batch, worker);
	pthread_mutex_lock(&self->lock);
	slot->is_done = true;
	announce(self, true);
}

/* A thread mostly works on the batch that it has filled, which is still in its cache. */
static void do_one_thing(struct workers *self, struct worker *worker)
{
	bool is_caller = worker == &self->session->caller;
	uint64_t ready = self->filled - self->begun;

	if (ready <= self->idle && may_fill(self, is_caller))
		fill(self);
	else if (ready)
		work(self, worker);
	else
		wait_for_change(self, is_caller ? &self->has_result : &self->has_work);
}

static void *help(void *workers)
{
	struct workers *self = workers;
	struct worker worker;

	worker_init(&worker, self->session);
	HOLD(&self->lock);
	while (!self->is_stopping)
		do_one_thing(self, &worker);
	worker_free(&worker);
	return NULL;
}

struct workers *workers_new(struct session *session, unsigned jobs)
{
	struct workers *self = NEW(struct workers);

	self->session = session;
	self->batch_size =
		MAX(EVENTS_IN_FLIGHT / MAX(2 * (size_t)jobs, FEWEST_SLOTS), SMALLEST_BATCH);
	self->most_threads = MIN(parallel_threads(jobs), MOST_SLOTS / 2) - 1;
	self->must_be_alone = true;
	pthread_cond_init(&self->has_work, NULL);
	pthread_cond_init(&self->has_result, NULL);
	worker_init(&session->caller, session);
	return self;
}

static void retire(struct workers *self)
{
	assert(self->retired < self->filled);
	struct batch *batch = slot_of(self, self->retired++)->batch;

	vec_each(range, &batch->paging.passed)
		vec_push(&self->done_with, *range);
	batch->paging.passed.count = 0;
	vec_push(&self->spare, batch);
}

void workers_free(struct workers *self)
{
	pthread_mutex_lock(&self->lock);
	self->is_stopping = true;
	self->changes++;
	pthread_cond_broadcast(&self->has_work);
	pthread_mutex_unlock(&self->lock);
	vec_each(thread, &self->threads)
		pthread_join(*thread, NULL);
	while (self->retired < self->filled)
		retire(self);
	vec_each(batch, &self->spare)
		batch_free(*batch);
	worker_free(&self->session->caller);
	vec_free(&self->spare);
	vec_free(&self->done_with);
	vec_free(&self->threads);
	free(self);
}

/* A stepwise session has a batch for each event, and no thread to hand it to. */
static struct batch *step_alone(struct workers *self)
{
	if (!self->spare.count)
		vec_push(&self->spare, NEW(struct batch));
	struct batch *batch = self->spare.items[0];

	batch_fill(batch, self->session, 1, true);
	batch_work(batch, &self->session->caller);
	return batch;
}

struct batch *workers_next(struct workers *self)
{
	if (self->session->is_stepwise)
		return step_alone(self);
	HOLD(&self->lock);
	if (self->is_lent) {
		retire(self);
		announce(self, false);
	}
	while (self->retired == self->filled || !slot_of(self, self->retired)->is_done)
		do_one_thing(self, &self->session->caller);
	self->is_lent = true;
	return slot_of(self, self->retired)->batch;
}
