#include "record/perf/late_cpus.h"

/* The ids inside a sample of a group would be ones that the file does not list. */
static bool reads_groups(const struct event_list *events)
{
	vec_each(spec, &events->specs)
		if (spec->attr.sample_type & PERF_SAMPLE_READ)
			return true;
	return false;
}

/* Opening may change attrs, which other threads read: it gets a copy of them. */
static bool open_counters(const struct late_cpus *late, uint32_t cpu, struct counter_set *counters)
{
	struct event_list events = {.pmus = late->events->pmus};
	struct counter_options options = late->options;
	struct error ignored;
	bool ok;

	options.only_cpu = &cpu;
	vec_each(spec, &late->events->specs)
		vec_push(&events.specs, *spec);
	ok = counter_set_open(counters, &events, late->target, &options, &ignored);
	vec_free(&events.specs);
	arena_free(&events.arena);
	return ok;
}

void late_cpus_add(struct late_cpus *late, uint32_t cpu, struct drain *drain)
{
	struct counter_set *counters = vec_slot(&late->counters, cpu);

	counter_set_close(counters);
	if (reads_groups(late->events) || !open_counters(late, cpu, counters)) {
		late->missed_one |= target_has_cpu(late->target, cpu);
		return;
	}
	drain_adopt(drain, counters);
	counter_set_enable(counters, true);
}

void late_cpus_close(struct late_cpus *late)
{
	vec_each(counters, &late->counters)
		counter_set_close(counters);
	vec_free(&late->counters);
}
