#include "record/perf/cycle_count.h"

#include <unistd.h>

#include "record/host/task_times.h"

#define ENOUGH_USER_NS (200 * NS_PER_MS)

struct reading {
	const struct event_list *events;
	uint64_t cycles;
};

static bool is_cycles(const struct event_spec *spec)
{
	return spec->is_accounted && !event_spec_is_clock(spec);
}

static bool lacks_kernel(const struct event_list *events)
{
	vec_each(spec, &events->specs)
		if (is_cycles(spec) && spec->attr.exclude_kernel)
			return true;
	return false;
}

static void add_counter(void *context, const struct counter *counter)
{
	struct reading *reading = context;
	uint64_t values[3]; /* the count, the id and the losses */

	if (is_cycles(&reading->events->specs.items[counter->event]) && !counter->twin &&
	    read(counter->fd, values, sizeof(values)) > 0)
		reading->cycles += values[0];
}

bool cycle_count_is_ready(const struct cycle_count *count, uint64_t user_ns)
{
	return user_ns >= ENOUGH_USER_NS || !lacks_kernel(count->events);
}

uint64_t cycle_count_take(struct cycle_count *count, uint64_t user_ns, uint64_t system_ns)
{
	struct reading reading = {.events = count->events};

	counter_set_visit(count->counters, add_counter, &reading);
	double rate = (double)reading.cycles / (double)MAX(user_ns, host_tick_ns());
	uint64_t in_kernel = (uint64_t)(rate * (double)take_growth(&count->system_ns, system_ns));

	return take_growth(&count->cycles, reading.cycles) +
	       (lacks_kernel(count->events) ? in_kernel : 0);
}
