#include "record/events/wall_clock.h"

#include "record/host/host.h"

/* The first one measures the time on the CPU. */
static const struct event_spec *find_clock(const struct event_list *events)
{
	vec_each(spec, &events->specs)
		if (event_spec_is_clock(spec))
			return spec;
	return NULL;
}

/* A tracepoint has the first pid namespace's numbers, and only a sample relates them to ours. */
static void add_wakeups(struct event_list *events)
{
	SCOPED_VEC tracepoint_list switches = {0};
	struct error ignored;

	if (host_paranoia() >= 0 || !event_list_parse(events, "sched:sched_wakeup", &ignored))
		return;
	struct event_spec *spec = vec_last(&events->specs);

	spec->attr.sample_period = 1; /* whatever -c says */
	spec->call_graph.mode = CALL_GRAPH_NONE;
	spec->may_be_missing = spec->takes_all_wakeups = true;
	if (!host_is_in_first_pid_namespace() &&
	    tracepoints_choose(events->tracepoints, "sched:sched_switch", &switches, &ignored)) {
		spec->twin = TWIN_NUMBERING;
		spec->twin_value = switches.items[0].id;
	}
}

bool wall_clock_add_events(struct event_list *events, const struct sampling_options *options,
			   const struct target *target, notice_fn *notice, struct error *err)
{
	if (target->cpus.count)
		return error_usage(err,
				   "--off-cpu cannot go with -C: a thread that runs on another "
				   "CPU would seem to sleep");
	if (options->has_clock && options->clock == CLOCK_OF_PERF)
		return error_usage(err, "--off-cpu needs a clock that sonde can read, not -k perf");
	events->is_off_cpu = true;
	if (!find_clock(events) && !event_list_parse(events, "cpu-clock", err))
		return false;
	if (options->all_kernel || find_clock(events)->attr.exclude_user)
		return error_usage(err, "--off-cpu cannot go with --all-kernel or a clock with :k: "
					"the time in user code would be missing from the whole");
	if (host_paranoia() > 1 || options->all_user) {
		notice("time off the CPU will have no stacks; they need %s",
		       options->all_user ? "the kernel's events, which --all-user leaves out"
					 : "root or kernel.perf_event_paranoid=1");
		return true;
	}
	if (!event_list_parse(events, "context-switches/period=1/", err))
		return false;
	vec_last(&events->specs)->name = "context-switches";
	add_wakeups(events);
	return true;
}
