#include "sequence/gil_holders.h"

#define STILL_AWAY UINT64_MAX

enum { MOST_GLIMPSES = 4096 }; /* of one GIL: seconds of samples, where a wait takes 5 ms */

/* A thread was seen with the GIL: at one moment on a CPU, or for as long as it was off it. */
struct glimpse {
	uint64_t since, until;
	uint64_t reach; /* a sample of the clock stands for the moments this near */
	struct gil_holder holder;
};

struct gil {
	uint32_t number;
	uint64_t known_since; /* earlier glimpses were dropped */
	VEC(struct glimpse) glimpses;
};

typedef VEC(struct gil) gil_list;

static struct gil *find_gil(const struct gil_holders *self, const struct event *event)
{
	gil_list *gils = map_get(&self->processes, (uint32_t)event->pid);

	for (size_t i = 0; gils && i < gils->count; i++)
		if (gils->items[i].number == gil_number_of(event->sample.gil))
			return &gils->items[i];
	return NULL;
}

static struct gil *add_gil(struct gil_holders *self, const struct event *event)
{
	union map_value *slot = map_slot(&self->processes, (uint32_t)event->pid);
	gil_list *gils = slot->pointer ? slot->pointer : (slot->pointer = NEW(gil_list));

	vec_push(gils, (struct gil){.number = gil_number_of(event->sample.gil)});
	return vec_last(gils);
}

static void free_gils(gil_list *gils)
{
	vec_each(gil, gils)
		vec_free(&gil->glimpses);
	vec_free(gils);
	free(gils);
}

static void forget_all(struct gil_holders *self)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&self->processes, entry));)
		free_gils(entry->value.pointer);
	map_free(&self->processes);
}

void gil_holders_free(struct gil_holders *self)
{
	forget_all(self);
	intern_free(&self->stacks);
	intern_free(&self->holders);
	vec_free(&self->frames);
}

static const void *kept(struct intern *table, const void *data, size_t size)
{
	return intern_key(table, intern_add(table, data, size)).data;
}

static struct gil_holder holder_in(struct gil_holders *self, struct machine *machine,
				   const struct event *event)
{
	const struct sample *sample = &event->sample;
	uint32_t count = sample->has & SAMPLE_LANGUAGE_FRAMES
				 ? sample->language.count / LANGUAGE_FRAME_WORDS
				 : 0;

	self->frames.count = 0;
	for (uint32_t i = 0; i < count; i++)
		vec_push(&self->frames, language_frame_at(sample->language, i));
	return (struct gil_holder){
		event->pid, event->tid, machine_thread(machine, event->pid, event->tid)->comm,
		count,
		count ? kept(&self->stacks, self->frames.items, count * sizeof(*self->frames.items))
		      : NULL};
}

static void drop_older_half(struct gil *gil)
{
	size_t half = gil->glimpses.count / 2;

	gil->glimpses.count -= half;
	memmove(gil->glimpses.items, gil->glimpses.items + half,
		gil->glimpses.count * sizeof(*gil->glimpses.items));
	gil->known_since = gil->glimpses.items[0].since;
}

void gil_holders_take_sample(struct gil_holders *self, struct machine *machine,
			     const struct event *event, bool is_leaving)
{
	if (gil_role_of(sample_gil(&event->sample)) != GIL_HELD || event->time == TIME_UNKNOWN)
		return;
	struct gil *gil = find_gil(self, event);

	if (!gil)
		gil = add_gil(self, event);
	if (gil->glimpses.count == MOST_GLIMPSES)
		drop_older_half(gil);
	if (gil->glimpses.count)
		vec_last(&gil->glimpses)->until = MIN(vec_last(&gil->glimpses)->until, event->time);
	vec_push(&gil->glimpses,
		 (struct glimpse){event->time, is_leaving ? STILL_AWAY : event->time,
				  is_leaving ? 0 : event->sample.period,
				  holder_in(self, machine, event)});
}

static void note_return(gil_list *gils, const struct event *event)
{
	vec_each(gil, gils) {
		struct glimpse *last = vec_last(&gil->glimpses);

		if (last->holder.tid == event->tid)
			last->until = MIN(last->until, event->time);
	}
}

void gil_holders_observe(struct gil_holders *self, const struct event *event)
{
	gil_list *gils = map_get(&self->processes, (uint32_t)event->pid);

	/* A holder's return may be among what is lost. */
	if (event->type == EVENT_LOSS_BEGINS ||
	    (event->type == EVENT_GAP && event->gap.cause == GAP_LOST_RECORDS)) {
		forget_all(self);
	} else if (gils && event->type == EVENT_EXIT && event->pid == event->tid) {
		free_gils(gils);
		map_remove(&self->processes, (uint32_t)event->pid);
	} else if (gils && ((event->type == EVENT_SWITCH && !event->context_switch.out) ||
			    (event->type == EVENT_BURST && event->burst.step == BURST_SUM))) {
		note_return(gils, event);
	}
}

static uint64_t distance(const struct glimpse *glimpse, uint64_t time)
{
	return time < glimpse->since ? glimpse->since - time : time - MIN(time, glimpse->until);
}

/* The one nearest to the wait's moment, of those during the wait that reach it. */
static const struct glimpse *glimpse_for(const struct gil *gil, const struct event *wait)
{
	uint64_t start = MAX(wait->sample.wait_facts.start, gil->known_since);
	const struct glimpse *best = NULL;

	if (start >= wait->time)
		return NULL;
	uint64_t moment = start + hash_pair((uint32_t)wait->tid, start) % (wait->time - start);

	for (size_t i = gil->glimpses.count; i-- && gil->glimpses.items[i].until >= start;) {
		const struct glimpse *glimpse = &gil->glimpses.items[i];

		if (glimpse->holder.tid != wait->tid &&
		    distance(glimpse, moment) <= glimpse->reach &&
		    (!best || distance(glimpse, moment) < distance(best, moment)))
			best = glimpse;
	}
	return best;
}

const struct gil_holder *gil_holders_find(struct gil_holders *self, const struct event *wait)
{
	const struct wait_facts *facts = &wait->sample.wait_facts;
	const struct gil *gil = find_gil(self, wait);
	/* Nothing tells when the waits of a sum were. */
	const struct glimpse *glimpse = gil && !facts->count ? glimpse_for(gil, wait) : NULL;
	const struct gil_holder waker = {facts->waker_pid, facts->waker_tid,
					 .comm = facts->waker_comm};

	if (glimpse)
		return kept(&self->holders, &glimpse->holder, sizeof(glimpse->holder));
	/* A thread wakes a waiter as it drops the GIL. */
	if (gil_role_of(wait->sample.gil) == GIL_AWAITED && facts->waker == WAKER_NAMED_TASK &&
	    waker.pid == wait->pid)
		return kept(&self->holders, &waker, sizeof(waker));
	return NULL;
}

const struct language_function *gil_holder_function(const struct gil_holder *holder,
						    const struct machine *machine, uint32_t index)
{
	if (index >= holder->frame_count)
		return NULL;
	const struct code_name *name =
		machine_find_language_code(machine, holder->frames[index].function, 0).name;

	return name && name->function->role == LANGUAGE_FUNCTION ? name->function : NULL;
}
