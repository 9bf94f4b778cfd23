#include "record/capture/young_tasks.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "record/events/sampling.h"

#define LINGER_NS (250 * NS_PER_MS)

enum {
	YOUNG_SAMPLES = 50,
	MISSED_PERCENT = 8, /* about what the twins cost the program */
	FEWEST_MISSED_PERIODS = 6,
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
	struct {
		struct perf_event_header header;
		uint32_t pid, parent_pid, tid;
	} fork;

	memcpy(&fork, record.data, sizeof(fork));
	if (young->is_fast && fork.header.type == PERF_RECORD_FORK)
		map_slot(&young->samples_left, fork.tid)->number = YOUNG_SAMPLES;
}

bool young_tasks_keep_sample(struct young_tasks *young, const struct counter *counter, uint32_t tid)
{
	union map_value *left = map_find(&young->samples_left, tid);

	if (!left || young->events->specs.items[counter->event].twin != TWIN_FASTER)
		return !counter->twin;
	/* A task that is forked just as the twins start may get one that stays off. */
	if (!counter->twin && left->number == YOUNG_SAMPLES) {
		map_remove(&young->samples_left, tid);
		return true;
	}
	if (counter->twin && --left->number == 0)
		map_remove(&young->samples_left, tid);
	return counter->twin == TWIN_FASTER;
}

void young_tasks_note_exit(struct young_tasks *young, uint32_t tid, uint64_t cpu_ns)
{
	uint64_t period = usual_period_ns(young);

	map_remove(&young->samples_left, tid);
	young->missed_ns += period ? cpu_ns % period : 0;
}

bool young_tasks_want_review(const struct young_tasks *young)
{
	return !young->is_fast && young->missed_ns > FEWEST_MISSED_PERIODS * usual_period_ns(young);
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

	if (young->missed_ns * 100 > cpu_ns * MISSED_PERCENT &&
	    (was_fast || young_tasks_want_review(young)))
		young->last_needed = now;
	young->missed_ns = 0;
	young->is_fast = young->last_needed && now - young->last_needed < LINGER_NS;
	if (young->is_fast == was_fast)
		return;
	map_free(&young->samples_left);
	counter_set_visit(young->counters, switch_twin, young);
}

void young_tasks_free(struct young_tasks *young)
{
	map_free(&young->samples_left);
}
