#include "pipeline/off_cpu.h"

#include "base/map.h"
#include "pipeline/formats.h"
#include "pipeline/off_cpu_events.h"
#include "pipeline/off_cpu_losses.h"

/*
 * A ring that has overflowed still takes a few small records, and then none, with no word of it
 * until it is emptied. As a pipe cannot be read ahead for that word, the ring is distrusted until
 * it takes a stack again, or for this long.
 */
#define LONGEST_DISTRUST_NS (250 * NS_PER_MS)

enum task_state {
	TASK_UNKNOWN,
	TASK_RUNNING,
	TASK_WAITING,
	TASK_NEW,  /* runnable since its fork, if it turns out to be recorded at all */
	TASK_LOST, /* its wait met a gap, and has been counted as left out */
};

struct task {
	int32_t pid, tid, cpu;
	enum task_state state;
	enum wait_kind wait;
	uint64_t since;

	uint32_t stack;    /* that it left the CPU with, or NO_ID */
	VEC(uint64_t) ips; /* a 0 for the label, and then the stack's */
	uint32_t has;      /* SAMPLE_CGROUP if the next is known */
	uint64_t cgroup_id;
};

struct interval {
	const struct task *task;
	enum wait_kind wait;
	uint32_t stack;
	uint64_t start, end;
};

struct off_cpu {
	struct stage stage;
	struct stream *stream;
	struct session *session;
	struct off_cpu_events events;
	struct off_cpu_quality quality;

	struct map tasks;    /* by tid */
	struct map distrust; /* from a CPU to the time until which records may be missing */
	struct off_cpu_losses losses;
	bool has_lost;
	uint64_t latest_time, next_cut;
	uint64_t watched_since; /* from then on, a silent thread has not moved; or 0 */

	const struct event *unread, *passing;
	bool upstream_ended, ended;
	VEC(struct interval) intervals;
	size_t delivered;
	struct event event;
	struct stacked stacked;

	struct map labelled_stacks;
};

static struct task *find_task(struct off_cpu *self, const struct event *event)
{
	union map_value *slot = map_slot(&self->tasks, (uint32_t)event->tid);
	struct task *task = slot->pointer;

	if (!task) {
		slot->pointer = task = NEW(struct task);
		task->stack = NO_ID;
		vec_push(&task->ips, 0);
	}
	task->pid = event->pid;
	task->tid = event->tid;
	task->cpu = event->cpu;
	return task;
}

static void task_free(struct task *task)
{
	if (task)
		vec_free(&task->ips);
	free(task);
}

static void forget_task(struct off_cpu *self, int32_t tid)
{
	task_free(map_get(&self->tasks, (uint32_t)tid));
	map_remove(&self->tasks, (uint32_t)tid);
}

static bool is_distrusted(struct off_cpu *self, uint64_t time)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&self->distrust, entry));)
		if (time < entry->value.number)
			return true;
	map_free(&self->distrust);
	return false;
}

static void lose_wait(struct off_cpu *self, struct task *task)
{
	self->quality.across_gaps++;
	task->state = TASK_LOST;
}

/* Reports the task's wait so far. It may go on. */
static void end_interval(struct off_cpu *self, struct task *task, uint64_t time)
{
	if (off_cpu_losses_cover(&self->losses, time) || is_distrusted(self, time))
		lose_wait(self, task);
	else if (time > task->since)
		vec_push(&self->intervals,
			 (struct interval){task, task->wait, task->stack, task->since, time});
	task->since = MAX(task->since, time);
}

static void end_all_intervals(struct off_cpu *self, uint64_t time)
{
	if (self->watched_since)
		self->watched_since = time;
	for (struct map_entry *entry = NULL; (entry = map_next(&self->tasks, entry));)
		if (((struct task *)entry->value.pointer)->state == TASK_WAITING)
			end_interval(self, entry->value.pointer, time);
}

/* Any thread may have come and gone in the records that are missing. */
static void take_gap(struct off_cpu *self, const struct event *event)
{
	if (event->gap.cause != GAP_LOST_RECORDS && event->gap.cause != GAP_DAMAGED &&
	    event->gap.cause != GAP_UNRECORDED_CPU)
		return;
	self->has_lost = true;
	if (event->cpu != ID_UNKNOWN)
		map_slot(&self->distrust, (uint32_t)event->cpu)->number =
			self->latest_time + LONGEST_DISTRUST_NS;
	for (struct map_entry *entry = NULL; (entry = map_next(&self->tasks, entry));) {
		struct task *task = entry->value.pointer;

		if (task->state == TASK_WAITING || task->state == TASK_NEW)
			lose_wait(self, task);
		task->stack = NO_ID;
	}
}

/* A recorder tells of waits that it finds under way; the kernel's own word comes first. */
static bool is_presumed(const struct event *event)
{
	return event->cpu == ID_UNKNOWN && event->desc && event->desc->has_cpu;
}

static void take_departure(struct off_cpu *self, const struct event *event, struct thread *thread)
{
	struct stacked stacked = {.stack = self->session->empty_stack};
	struct task *task = find_task(self, event);

	if (is_presumed(event) && task->state != TASK_UNKNOWN)
		return;
	if (!self->session->options.without_stacks)
		stacked = stacker_run(self->stream->stacker, thread->process, event);
	uint32_t depth = places_stack(self->session->places, stacked.stack).count;

	task->state = is_presumed(event) ? TASK_UNKNOWN : TASK_RUNNING;
	task->stack = stacked.stack;
	task->has = event->sample.has & SAMPLE_CGROUP;
	task->cgroup_id = task->has ? event->sample.cgroup_id : 0;
	task->ips.count = 1;
	for (uint32_t i = 0; i < depth; i++)
		vec_push(&task->ips, stacked.ips[i]);
}

static void take_switch_out(struct off_cpu *self, const struct event *event)
{
	struct task *task = find_task(self, event);

	if (is_presumed(event) && task->state != TASK_UNKNOWN)
		return;
	if (task->state == TASK_WAITING)
		task->stack = NO_ID;
	task->state = TASK_WAITING;
	task->wait = event->context_switch.preempted ? WAIT_RUNNABLE : WAIT_ASLEEP;
	task->since = event->time;
	/* The recorder takes a while to look at each thread of many. */
	if (is_presumed(event) && !self->watched_since)
		self->watched_since = event->time;
	if (is_presumed(event) && task->wait == WAIT_ASLEEP && !self->has_lost)
		task->since = self->watched_since;
}

static void take_switch_in(struct off_cpu *self, const struct event *event)
{
	struct task *task = find_task(self, event);

	if (task->state == TASK_WAITING && task->wait == WAIT_ASLEEP) {
		self->quality.sleeps++;
		self->quality.unseen_wakeups++;
	}
	if (task->state == TASK_WAITING || task->state == TASK_NEW)
		end_interval(self, task, event->time);
	else if (task->state != TASK_LOST)
		++*(self->has_lost ? &self->quality.across_gaps : &self->quality.without_start);
	task->state = TASK_RUNNING;
	task->stack = NO_ID;
}

/* The sample is the waker's, who need not be recorded at all. */
static void take_wakeup(struct off_cpu *self, const struct event *event)
{
	const struct trace_format *format = formats_admit(self->stream->formats, event);
	const struct trace_field *field = format ? trace_format_field(format, "pid") : NULL;
	struct task *task;
	uint64_t tid;

	if (!field || !trace_field_number(field, event->sample.raw, &tid) ||
	    !(task = map_get(&self->tasks, tid)) || task->state != TASK_WAITING ||
	    task->wait != WAIT_ASLEEP)
		return;
	end_interval(self, task, event->time);
	task->wait = WAIT_RUNNABLE;
	self->quality.sleeps++;
}

static void take_fork(struct off_cpu *self, const struct event *event)
{
	if (event->task.synthesized)
		return;
	forget_task(self, event->tid);
	struct task *task = find_task(self, event);

	task->state = TASK_NEW;
	task->wait = WAIT_RUNNABLE;
	task->since = event->time;
	task->stack = self->session->empty_stack;
}

/* NULL for the idle task, and for one that has ended and leaves its CPU for good. */
static struct thread *living_thread(struct off_cpu *self, const struct event *event)
{
	struct thread *thread =
		event->tid > 0 ? machine_thread(self->stream->machine, event->pid, event->tid)
			       : NULL;

	return thread && !thread->exited ? thread : NULL;
}

static const struct event *take_clock_sample(struct off_cpu *self, const struct event *event)
{
	struct task *task = map_get(&self->tasks, (uint32_t)event->tid);

	if (event->tid == 0)
		return NULL;
	/* A recorder that attaches cannot tell a running thread from a runnable one. */
	if (task)
		task->state = TASK_RUNNING;
	self->event = *event;
	self->event.desc = self->events.wall_clock;
	return &self->event;
}

static const struct event *take_sample(struct off_cpu *self, const struct event *event)
{
	struct thread *thread;

	if (event->desc == self->events.wakeup) {
		take_wakeup(self, event);
		return NULL;
	}
	if (event->desc != self->events.clock && event->desc != self->events.departure)
		return event;
	if (self->distrust.count)
		map_remove(&self->distrust, (uint32_t)event->cpu);
	if (event->desc == self->events.clock)
		return take_clock_sample(self, event);
	if ((thread = living_thread(self, event)))
		take_departure(self, event, thread);
	return NULL;
}

/* Returns what to pass on in its place, if anything. */
static const struct event *take_event(struct off_cpu *self, const struct event *event)
{
	if (event->type == EVENT_SAMPLE)
		return take_sample(self, event);
	if (event->type == EVENT_GAP)
		take_gap(self, event);
	else if (event->time == TIME_UNKNOWN)
		return event;
	else if (event->type == EVENT_SWITCH && living_thread(self, event))
		(event->context_switch.out ? take_switch_out : take_switch_in)(self, event);
	else if (event->type == EVENT_FORK && event->time)
		take_fork(self, event);
	else if (event->type == EVENT_EXIT)
		forget_task(self, event->tid);
	return event;
}

uint32_t off_cpu_label(struct places *places, enum wait_kind wait)
{
	return places_add_label(places, wait == WAIT_ASLEEP ? "[off-cpu]" : "[runnable]");
}

static uint32_t add_label(struct off_cpu *self, uint32_t id, enum wait_kind wait)
{
	struct places *places = self->session->places;
	union map_value *known = map_slot(&self->labelled_stacks, map_key_pair(id, wait));

	if (!known->number) {
		struct stack stack = id == NO_ID ? (struct stack){.end = STACK_END_NO_USER_STACK}
						 : places_stack(places, id);
		SCOPED_FREE uint32_t *longer = xcalloc(stack.count + 1, sizeof(*longer));

		longer[0] = off_cpu_label(places, wait);
		for (uint32_t i = 0; i < stack.count; i++)
			longer[i + 1] = stack.places[i];
		known->number = 1 + places_add_stack(places, (struct stack){longer, stack.count + 1,
									    stack.end});
	}
	return (uint32_t)known->number - 1;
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
		.desc = self->events.wall_clock,
		.sample = {.has = SAMPLE_WAIT | SAMPLE_PERIOD | SAMPLE_CALLCHAIN | task->has,
			   .wait = (uint8_t)interval->wait,
			   .period = interval->end - interval->start,
			   .cgroup_id = task->cgroup_id},
	};
	self->stacked =
		(struct stacked){add_label(self, interval->stack, interval->wait), task->ips.items};
	self->quality.waits++;
	self->quality.waits_without_stack += interval->stack == NO_ID;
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
		if (event->time != TIME_UNKNOWN && event->time > self->latest_time)
			self->latest_time = event->time;
	} else if (step == STEP_END) {
		self->upstream_ended = true;
		self->latest_time = MAX(self->latest_time, recorded_end(self->stream->recording));
	}
	return step;
}

static enum step off_cpu_next(struct stage *stage, const struct event **event, struct error *err)
{
	struct off_cpu *self = CONTAINER_OF(stage, struct off_cpu, stage);

	while (self->delivered == self->intervals.count && !self->passing) {
		self->delivered = self->intervals.count = 0;
		if (self->ended)
			return STEP_END;
		if (!self->unread && !self->upstream_ended) {
			enum step step = fetch(self, err);

			if (step == STEP_IDLE || step == STEP_FAILED)
				return step;
		} else if (self->next_cut < self->latest_time) {
			end_all_intervals(self, self->next_cut);
			self->next_cut = cut_after(self->session->options.filter, self->next_cut);
		} else if (self->unread) {
			self->passing = take_event(self, self->unread);
			self->unread = NULL;
		} else {
			end_all_intervals(self, self->latest_time);
			self->ended = true;
		}
	}
	if (self->delivered < self->intervals.count) {
		*event = deliver(self, &self->intervals.items[self->delivered++]);
	} else {
		*event = self->passing;
		self->passing = NULL;
	}
	return STEP_EVENT;
}

static void off_cpu_free(struct stage *stage)
{
	struct off_cpu *self = CONTAINER_OF(stage, struct off_cpu, stage);

	for (struct map_entry *entry = NULL; (entry = map_next(&self->tasks, entry));)
		task_free(entry->value.pointer);
	map_free(&self->tasks);
	map_free(&self->distrust);
	map_free(&self->labelled_stacks);
	vec_free(&self->losses.times);
	vec_free(&self->intervals);
	free(self);
}

struct stage *off_cpu_stage_new(struct stage *upstream, struct stream *stream,
				struct session *session)
{
	struct off_cpu found = {{off_cpu_next, off_cpu_free, upstream}, stream, .session = session};

	if (!off_cpu_events_find(&found.events, &stream->source->recording))
		return upstream;
	found.quality.lacks_kernel = found.events.clock->excludes_kernel;
	off_cpu_losses_find(&found.losses, stream->source);
	stream->off_cpu = NEW(struct off_cpu);
	*stream->off_cpu = found;
	return &stream->off_cpu->stage;
}

struct stacked off_cpu_stack(const struct off_cpu *off_cpu)
{
	return off_cpu->stacked;
}

const struct off_cpu_quality *off_cpu_quality(const struct off_cpu *off_cpu)
{
	return &off_cpu->quality;
}
