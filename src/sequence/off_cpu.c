#include "sequence/off_cpu.h"

#include <linux/perf_event.h>

#include "arch/chain.h"
#include "event/tracing_data.h"
#include "sequence/gil_holders.h"
#include "sequence/off_cpu_states.h"
#include "sequence/stages.h"
#include "source/prescan.h"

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

/* All but `wall_clock`. False if the recording is no such profile. */
static bool off_cpu_events_find(struct off_cpu_events *events, struct recording *recording)
{
	uint32_t size;

	if (!find_events(events, recording))
		return false;
	const struct tracepoint_format *format =
		events->wakeup ? tracing_data_format(recording, events->wakeup->config) : NULL;

	if (!format || !tracepoint_format_locate(format->text, "pid", &events->woken_at, &size))
		events->woken_at = UINT32_MAX;
	events->has_all_wakeups = events->woken_at != UINT32_MAX &&
				  recording_attachment(recording, ATTACHMENT_ALL_WAKEUPS).size;
	events->has_wakers = recording_attachment(recording, ATTACHMENT_WAKERS).size;
	return true;
}

void wait_records_find(struct wait_records *records, struct recording *recording)
{
	struct off_cpu_events events = {0};

	if (off_cpu_events_find(&events, recording))
		*records = (struct wait_records){true, events.wakeup, events.woken_at};
}

struct off_cpu {
	struct stage stage;
	struct off_cpu_states states;
	struct gil_holders gil_holders;
	uint64_t next_cut;

	const struct event *unread, *passing;
	bool upstream_ended, ended;
	size_t delivered; /* of the states' intervals, and then of their accounts */
	struct event event;
};

/* Once it is woken, a thread waits for a CPU, and no longer for the GIL. */
static void tell_of_gil(struct off_cpu *self, struct event *wait)
{
	struct sample *sample = &wait->sample;
	uint16_t mark = sample->switch_out ? sample_gil(&sample->switch_out->held.event.sample) : 0;

	if (gil_role_of(mark) < GIL_AWAITED || sample->wait == WAIT_RUNNABLE)
		return;
	sample->has |= SAMPLE_GIL;
	sample->gil = mark;
	sample->holder = gil_holders_find(&self->gil_holders, wait);
}

static void follow_gil(struct off_cpu *self, const struct event *event)
{
	const struct off_cpu_events *events = &self->states.events;

	if (event->type != EVENT_SAMPLE)
		gil_holders_observe(&self->gil_holders, event);
	else if (event->desc == events->clock || event->desc == events->switch_out)
		gil_holders_take_sample(&self->gil_holders, self->states.sequencer->machine, event,
					event->desc == events->switch_out);
}

static const struct event *deliver(struct off_cpu *self, const struct interval *interval)
{
	const struct task *task = interval->task;

	self->event = (struct event){
		.type = EVENT_SAMPLE,
		.time = interval->end,
		.cpu = task->cpu,
		.pid = task->pid,
		.tid = task->tid,
		.desc = self->states.events.wall_clock,
		.sample = {.has = SAMPLE_WAIT | SAMPLE_PERIOD | SAMPLE_CALLCHAIN | task->has,
			   .recorded_end = interval->switch_out || interval->is_new
						   ? 0
						   : STACK_END_NO_USER_STACK,
			   .wait = (uint8_t)interval->wait,
			   .period = interval->length,
			   .wait_facts = interval->facts,
			   .cgroup_id = task->cgroup_id,
			   .switch_out = interval->switch_out},
	};
	tell_of_gil(self, &self->event);
	self->states.quality.waits++;
	self->states.quality.waits_without_stack += !interval->switch_out && !interval->is_new;
	return &self->event;
}

/* Waits are split where --time begins and ends, so that it takes just its own part of each. */
static uint64_t cut_after(const struct filter *filter, uint64_t time)
{
	uint64_t cut = UINT64_MAX;

	for (size_t i = 0; filter && i < filter->times.count; i++) {
		const struct time_range *range = &filter->times.items[i];

		if (range->first && range->first - 1 > time)
			cut = MIN(cut, range->first - 1);
		if (range->last > time)
			cut = MIN(cut, range->last);
	}
	return cut;
}

/* Nothing else tells how long the recording went on while every thread slept. */
static uint64_t recorded_end(const struct recording *recording)
{
	struct cursor cursor = cursor_over(recording_attachment(recording, ATTACHMENT_END_TIME),
					   recording->big_endian);

	return cursor_u64(&cursor);
}

static enum step fetch(struct off_cpu *self, struct error *err)
{
	const struct event *event;
	enum step step = stage_next(self->stage.upstream, &event, err);

	if (step == STEP_EVENT) {
		self->unread = event;
		if (event->time != TIME_UNKNOWN && event->time > self->states.latest_time)
			self->states.latest_time = event->time;
	} else if (step == STEP_END) {
		self->upstream_ended = true;
		self->states.latest_time =
			MAX(self->states.latest_time,
			    recorded_end(&self->states.sequencer->source->recording));
	}
	return step;
}

static enum step off_cpu_next(struct stage *stage, const struct event **event, struct error *err)
{
	struct off_cpu *self = CONTAINER_OF(stage, struct off_cpu, stage);
	struct off_cpu_states *states = &self->states;

	while (self->delivered == states->intervals.count + states->accounts.count &&
	       !self->passing) {
		self->delivered = 0;
		off_cpu_states_clear(states);
		if (self->ended)
			return STEP_END;
		if (!self->unread && !self->upstream_ended) {
			enum step step = fetch(self, err);

			if (step != STEP_EVENT && step != STEP_END)
				return step;
		} else if (self->next_cut < states->latest_time) {
			off_cpu_states_cut(states, self->next_cut);
			self->next_cut = cut_after(states->sequencer->filter, self->next_cut);
		} else if (self->unread) {
			follow_gil(self, self->unread);
			self->passing = off_cpu_states_take(states, self->unread);
			self->unread = NULL;
		} else {
			off_cpu_states_cut(states, states->latest_time);
			self->ended = true;
		}
	}
	if (self->delivered < states->intervals.count) {
		*event = deliver(self, &states->intervals.items[self->delivered++]);
	} else if (self->delivered < states->intervals.count + states->accounts.count) {
		*event = &states->accounts.items[self->delivered++ - states->intervals.count];
	} else {
		*event = self->passing;
		self->passing = NULL;
	}
	return STEP_EVENT;
}

static void off_cpu_free(struct stage *stage)
{
	struct off_cpu *self = CONTAINER_OF(stage, struct off_cpu, stage);

	off_cpu_states_free(&self->states);
	gil_holders_free(&self->gil_holders);
}

/*
 * A CPU tells of lost records only afterwards. Meanwhile the other CPUs' records show a thread
 * leaving and returning, and not that it ran on this one in between.
 */
static void find_losses(struct loss_windows *losses, const struct prescan_result *ahead)
{
	if (!ahead)
		return;
	vec_each(gap, &ahead->gaps)
		if (gap->cause == GAP_LOST_RECORDS && gap->cpu != ID_UNKNOWN &&
		    gap->time != TIME_UNKNOWN)
			loss_windows_add(losses, (struct loss_window){
							 MAX(gap->last_sample, gap->last_switch),
							 gap->time});
}

struct stage *off_cpu_stage_new(struct stage *upstream, struct sequencer *sequencer)
{
	struct off_cpu_states states = {.sequencer = sequencer};

	if (!off_cpu_events_find(&states.events, &sequencer->source->recording))
		return upstream;
	states.events.wall_clock =
		add_wall_clock(&sequencer->source->recording, states.events.clock);
	states.quality.lacks_kernel = states.events.clock->excludes_kernel;
	states.has_begun = states.events.clock->starts_at_exec;
	find_losses(&states.losses, prescan(sequencer->source));
	struct off_cpu *self = NEW(struct off_cpu);

	*self = (struct off_cpu){{off_cpu_next, off_cpu_free, upstream}, .states = states};
	sequencer->off_cpu = &self->states.quality;
	sequencer->wall_clock = states.events.wall_clock;
	return &self->stage;
}
