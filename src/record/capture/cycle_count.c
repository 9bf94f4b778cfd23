#include "record/capture/cycle_count.h"

#include <unistd.h>

#include "record/host/task_times.h"

struct count {
	const struct event_list *events;
	uint64_t cycles;
	bool lacks_kernel;
};

static void add_counter(void *context, const struct counter *counter)
{
	struct count *count = context;
	const struct event_spec *spec = &count->events->specs.items[counter->event];
	uint64_t values[3]; /* the count, the id and the losses */

	if (!spec->is_accounted || event_spec_is_clock(spec) || counter->twin ||
	    read(counter->fd, values, sizeof(values)) <= 0)
		return;
	count->cycles += values[0];
	count->lacks_kernel = spec->attr.exclude_kernel;
}

uint64_t cycle_count(const struct counter_set *counters, const struct event_list *events,
		     uint64_t user_ns, uint64_t system_ns)
{
	struct count count = {.events = events};
	double system_to_user = (double)system_ns / (double)MAX(user_ns, host_tick_ns());

	counter_set_visit(counters, add_counter, &count);
	return count.cycles +
	       (count.lacks_kernel ? (uint64_t)((double)count.cycles * system_to_user) : 0);
}
