#include "sequence/cpu_balance.h"
#include "sequence/stages.h"

#define SETTLE_EVERY_NS (100 * NS_PER_MS)
#define SETTLE_CPUS_EVERY_NS (2 * NS_PER_SEC)
#define LARGEST_PERIOD 0x1p62

enum { MOST_STAGES = 8 };

struct unsampled {
	struct stage stage;
	const struct sequencer *sequencer;
	VEC(bool) is_ours; /* by event_desc.index: on a hybrid CPU, cycles are several events */
	struct cpu_balance balance;
	uint64_t now, next_settling;
	bool ended;
	VEC(struct event) made;
	size_t delivered;
};

static void add_sample(struct unsampled *self, const struct cpu_entry *entry, double part,
		       uint64_t time)
{
	uint64_t period = (uint64_t)MIN(entry->shortfall * part + 0.5, LARGEST_PERIOD);

	if (!period)
		return;
	vec_push(&self->made,
		 (struct event){
			 .type = EVENT_SAMPLE,
			 .time = time,
			 .cpu = entry->desc->has_cpu ? entry->cpu : ID_UNKNOWN,
			 .pid = entry->pid,
			 .tid = entry->tid,
			 .desc = entry->desc,
			 .sample = {.has = SAMPLE_UNSAMPLED | SAMPLE_PERIOD |
					   (entry->desc->sample_fields & SAMPLE_CALLCHAIN) |
					   (entry->cgroup_id ? SAMPLE_CGROUP : 0),
				    .period = period,
				    .cgroup_id = entry->cgroup_id,
				    .comm = intern_string(&self->balance.names, entry->comm)},
		 });
}

/* It is told late, so --time gets its own part of it, at a time that --time lets pass. */
static void add_samples(struct unsampled *self, const struct cpu_entry *entry)
{
	const struct filter *filter = self->sequencer->filter;
	uint64_t since = MIN(entry->since, entry->until);

	if (!filter || !filter->times.count) {
		add_sample(self, entry, 1, self->now);
		return;
	}
	vec_each(range, &filter->times) {
		uint64_t first = MAX(since, range->first), last = MIN(entry->until, range->last);

		if (first <= last)
			add_sample(self, entry,
				   ((double)(last - first) + 1) /
					   ((double)(entry->until - since) + 1),
				   MIN(self->now, range->last));
	}
}

static void settle(struct unsampled *self)
{
	self->next_settling =
		self->now + (self->balance.samples_cpus ? SETTLE_CPUS_EVERY_NS : SETTLE_EVERY_NS);
	self->delivered = self->made.count = 0;
	if (cpu_balance_settle(&self->balance, self->ended))
		vec_each(entry, &self->balance.entries)
			add_samples(self, entry);
}

static bool is_clock(const struct event_desc *desc)
{
	return desc->class == EVENT_CLASS_CLOCK;
}

static void take_account(struct unsampled *self, const struct event *event)
{
	const struct account_event *account = &event->account;
	bool is_total = event->tid == ID_UNKNOWN;

	if (!is_total)
		cpu_balance_add_account(&self->balance, event,
					intern_string(self->sequencer->names,
						      machine_thread(self->sequencer->machine,
								     ID_UNKNOWN, event->tid)
							      ->comm));
	else if (!is_clock(self->balance.desc) && account->cpu_ns)
		self->balance.rate = (double)account->cycles / (double)account->cpu_ns;
	if ((is_total && !self->balance.samples_cpus) ||
	    (is_clock(self->balance.desc) && event->time >= self->next_settling))
		settle(self);
}

static void take_event(struct unsampled *self, const struct event *event)
{
	if (event->time == TIME_UNKNOWN)
		return;
	self->now = MAX(self->now, event->time);
	if (UNLIKELY(!self->balance.start)) {
		self->balance.start = event->time;
		self->next_settling =
			self->balance.samples_cpus ? self->now + SETTLE_CPUS_EVERY_NS : 0;
	}
	if (LIKELY(event->type == EVENT_SAMPLE)) {
		if (*vec_slot(&self->is_ours, event->desc->index) &&
		    !(event->sample.has & SAMPLE_WAIT))
			cpu_balance_add_sample(&self->balance, event);
	} else if (event->type == EVENT_ACCOUNT) {
		take_account(self, event);
	} else if (event->type == EVENT_EXIT || event->type == EVENT_FORK) {
		cpu_balance_forget_thread(&self->balance, event->tid);
	}
}

static enum step unsampled_next(struct stage *stage, const struct event **event, struct error *err)
{
	struct unsampled *self = CONTAINER_OF(stage, struct unsampled, stage);

	if (LIKELY(self->delivered == self->made.count && !self->ended)) {
		enum step step = stage_next(stage->upstream, event, err);

		if (step == STEP_EVENT)
			take_event(self, *event);
		if (step != STEP_END)
			return step;
		self->ended = true;
		settle(self);
	}
	if (self->delivered == self->made.count)
		return STEP_END;
	*event = &self->made.items[self->delivered++];
	return STEP_EVENT;
}

static void unsampled_free(struct stage *stage)
{
	struct unsampled *self = CONTAINER_OF(stage, struct unsampled, stage);

	cpu_balance_free(&self->balance);
	vec_free(&self->is_ours);
	vec_free(&self->made);
}

static struct unsampled *unsampled_new(struct stage *upstream, const struct sequencer *sequencer,
				       const struct event_desc *desc)
{
	const struct filter *filter = sequencer->filter;
	struct unsampled *self = NEW(struct unsampled);

	*self = (struct unsampled){
		{unsampled_next, unsampled_free, upstream},
		sequencer,
		.balance = {desc, filter && filter->times.count, .rate = is_clock(desc)}};
	self->balance.samples_cpus =
		is_clock(desc) && !sequencer->off_cpu &&
		recording_attachment(&sequencer->source->recording, ATTACHMENT_SAMPLES_CPUS).size;
	*vec_slot(&self->is_ours, desc->index) = true;
	return self;
}

struct stage *unsampled_stages_new(struct stage *upstream, const struct sequencer *sequencer)
{
	const struct recording *recording = &sequencer->source->recording;
	struct cursor indexes = cursor_over(recording_attachment(recording, ATTACHMENT_ACCOUNTED),
					    recording->big_endian);
	struct unsampled *cycles = NULL;

	if (sequencer->off_cpu)
		return &unsampled_new(upstream, sequencer, sequencer->wall_clock)->stage;
	for (unsigned count = 0; count < MOST_STAGES && cursor_left(&indexes); count++) {
		uint32_t index = cursor_u32(&indexes);

		if (indexes.failed || index >= recording->events.count)
			break;
		const struct event_desc *desc = recording->events.items[index];

		if (cycles && !is_clock(desc)) {
			*vec_slot(&cycles->is_ours, index) = true;
			continue;
		}
		struct unsampled *self = unsampled_new(upstream, sequencer, desc);

		cycles = is_clock(desc) ? cycles : self;
		upstream = &self->stage;
	}
	return upstream;
}
