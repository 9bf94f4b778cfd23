#include "sequence/off_cpu_events.h"

#include <linux/perf_event.h>

#include "event/sample.h"
#include "event/tracing_data.h"

/* The recorder adds its events after the user's, which keep their own samples. */
static bool find_events(struct off_cpu_events *events, const struct recording *recording)
{
	bool is_simpleperf = streq(recording_fact(recording, "trace_offcpu"), "true");
	bool has_switches = false;

	if (!is_simpleperf && !recording_attachment(recording, ATTACHMENT_OFF_CPU).size)
		return false;
	vec_each(item, &recording->events) {
		const struct event_desc *desc = *item;

		has_switches |= desc->reports_switches;
		if (desc->class == EVENT_CLASS_CLOCK && !events->clock)
			events->clock = desc;
		else if (is_simpleperf ? streq(desc->name, "sched:sched_switch")
				       : desc->type == PERF_TYPE_SOFTWARE &&
						 desc->config == PERF_COUNT_SW_CONTEXT_SWITCHES)
			events->switch_out = desc;
		else if (!is_simpleperf && streq(desc->name, "sched:sched_wakeup"))
			events->wakeup = desc;
	}
	return events->clock && has_switches;
}

static const struct event_desc *add_wall_clock(struct recording *recording,
					       const struct event_desc *clock)
{
	struct event_desc *desc = recording_add_event(recording);
	uint32_t index = desc->index;

	*desc = *clock;
	desc->index = index;
	desc->name = "wall-clock";
	desc->is_wall_clock = true;
	desc->sample_fields |= SAMPLE_CALLCHAIN;
	desc->group_leader = NULL;
	return desc;
}

bool off_cpu_events_find(struct off_cpu_events *events, struct recording *recording)
{
	uint32_t size;

	*events = (struct off_cpu_events){0};
	if (!find_events(events, recording))
		return false;
	const struct tracepoint_format *format =
		events->wakeup ? tracing_data_format(recording, events->wakeup->config) : NULL;

	if (!format || !tracepoint_format_locate(format->text, "pid", &events->woken_at, &size))
		events->woken_at = UINT32_MAX;
	events->has_all_wakeups = events->woken_at != UINT32_MAX &&
				  recording_attachment(recording, ATTACHMENT_ALL_WAKEUPS).size;
	events->wall_clock = add_wall_clock(recording, events->clock);
	return true;
}
