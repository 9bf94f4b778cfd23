#include "record/perf/young_tasks.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "record/perf/raw_record.h"

#define OWN_CAME_LAST (UINT64_C(1) << 32) /* beside the number of samples left */
#define LINGER_NS (250 * NS_PER_MS)

enum {
	/* The half period that both then cover makes up for the half that is lost at the end. */
	YOUNG_SAMPLES = 55,
	MISSED_PERCENT = 8, /* about what the twins cost the program */
	FEWEST_FORKS = 8,
};

/* The usual one, of an event that has a twin; 0 if there is none. */
static uint64_t usual_period_ns(const struct young_tasks *young)
{
	vec_each(spec, &young->events->specs)
		if (spec->twin == TWIN_FASTER)
			return NS_PER_SEC / spec->attr.sample_freq;
	return 0;
}

void young_tasks_note_record(struct young_tasks *young, struct bytes record)
{
	struct task_head task = READ_AT(struct task_head, record.data);

	if (task.header.type != PERF_RECORD_FORK)
		return;
	young->forks++;
	if (!young->is_fast)
		return;
	map_slot(&young->samples_left, task.tid)->number = YOUNG_SAMPLES;
	map_slot(&young->samples_left, task.parent_tid)->number = YOUNG_SAMPLES;
}

bool young_tasks_keep_sample(struct young_tasks *young, const struct counter *counter, uint32_t tid)
{
	union map_value *left = map_find(&young->samples_left, tid);

	if (!left || young->events->specs.items[counter->event].twin != TWIN_FASTER)
		return !counter->twin;
	/* A task that is forked just as the twins start may get one that stays off. */
	bool is_silent = !counter->twin && left->number & OWN_CAME_LAST;

	left->number =
		counter->twin ? (left->number & ~OWN_CAME_LAST) - 1 : left->number | OWN_CAME_LAST;
	if (is_silent || !left->number)
		map_remove(&young->samples_left, tid);
	return counter->twin || is_silent;
}

void young_tasks_forget(struct young_tasks *young, uint32_t tid)
{
	map_remove(&young->samples_left, tid);
}

bool young_tasks_want_review(const struct young_tasks *young)
{
	return !young->is_fast && young->forks > FEWEST_FORKS && usual_period_ns(young);
}

static void switch_twin(void *context, const struct counter *counter)
{
	const struct young_tasks *young = context;

	if (counter->twin == TWIN_FASTER)
		ioctl(counter->fd, young->is_fast ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE,
		      0);
}

void young_tasks_review(struct young_tasks *young, uint64_t cpu_ns)
{
	bool was_fast = young->is_fast;
	uint64_t now = clock_now_ns();

	/* Each fork costs the child half a period on average, and may cost the parent as much. */
	if (young->forks * usual_period_ns(young) * 100 > cpu_ns * MISSED_PERCENT &&
	    (was_fast || young_tasks_want_review(young)))
		young->last_needed = now;
	young->forks = 0;
	young->is_fast = young->last_needed && now - young->last_needed < LINGER_NS;
	if (young->is_fast == was_fast)
		return;
	map_free(&young->samples_left);
	counter_set_visit(young->counters, switch_twin, young);
}
