#include "auxtrace/synth.h"

#include "event/flow.h"

enum { SAMPLES_AT_ONCE = 64 };

struct traced_thread {
	struct history history;
	uint64_t epoch;
	uint64_t unsampled; /* instructions since its last sample */
	uint64_t next_sample_time;
};

static struct traced_thread *find_thread(struct synth *synth, const struct moment *moment,
					 int32_t tid)
{
	union map_value *slot = map_slot(
		&synth->threads,
		(uint32_t)(tid == ID_UNKNOWN ? moment->decoder->input.code.task.tid : tid));
	struct traced_thread *thread = slot->pointer;

	if (!thread)
		slot->pointer = thread = NEW(struct traced_thread);
	if (thread->epoch != synth->epoch)
		history_clear(&thread->history);
	thread->epoch = synth->epoch;
	return thread;
}

struct sample *synth_add_sample(struct synth *synth, enum synth_kind kind,
				const struct moment *moment, int32_t tid, uint64_t ip)
{
	const struct decoder_input *input = &moment->decoder->input;

	if (synth->options.skip) {
		synth->options.skip--;
		return NULL;
	}
	const struct thread *thread = code_reader_thread(&input->code, tid);
	bool knows_process = thread->named || thread->tid == input->code.task.tid;

	vec_push(
		&synth->events,
		(struct event){
			.type = EVENT_SAMPLE,
			.mode = code_is_in_kernel(&input->code, thread->process, ip) ? MODE_KERNEL
										     : MODE_USER,
			.time = moment->time,
			.cpu = input->cpu,
			.pid = knows_process ? thread->process->pid : ID_UNKNOWN,
			.tid = thread->tid,
			.desc = synth->descs[kind],
			.sample = {.has = synth->descs[kind]->sample_fields, .ip = ip, .period = 1},
		});
	return &vec_last(&synth->events)->sample;
}

static void add_branch(struct synth *synth, const struct moment *moment, int32_t tid,
		       struct transfer transfer)
{
	uint32_t depth = history_add(&find_thread(synth, moment, tid)->history, &transfer,
				     synth->options.history_size);

	if (!synth->descs[SYNTH_BRANCHES] || !(transfer.flags & synth->branch_filter))
		return;
	/* A trace begins from nowhere, so that sample is of the place where it begins. */
	struct sample *sample =
		synth_add_sample(synth, SYNTH_BRANCHES, moment, tid,
				 transfer.flags & FLOW_TRACE_BEGIN ? transfer.to : transfer.from);

	if (!sample)
		return;
	sample->addr = transfer.to;
	sample->flow_flags = (uint16_t)transfer.flags;
	sample->call_depth = (uint16_t)depth;
}

/* Ends the trace after the last instruction. `target` is where that led, or 0. */
static void stop(struct synth *synth, struct flow *flow, const struct moment *moment,
		 uint64_t target)
{
	struct transfer last = flow->pending;

	if (!flow->is_on)
		return;
	if (last.flags & FLOW_MAYBE_TAKEN && (!target || target == last.return_address))
		last.flags = 0;
	last.to = target;
	last.flags = (last.flags & ~FLOW_MAYBE_TAKEN) | FLOW_BRANCH | FLOW_TRACE_END;
	add_branch(synth, moment, flow->tid, last);
	flow->is_on = false;
}

/* Execution goes on at `address`. */
static void arrive(struct synth *synth, struct flow *flow, const struct moment *moment, int32_t tid,
		   uint64_t address)
{
	struct transfer last = flow->pending;
	bool falls_through =
		address == last.return_address && (!last.flags || last.flags & FLOW_MAYBE_TAKEN);

	if (flow->is_on && falls_through)
		return;
	if (flow->is_on && last.flags) {
		last.to = address;
		last.flags &= ~FLOW_MAYBE_TAKEN;
		add_branch(synth, moment, flow->tid, last);
		return;
	}
	stop(synth, flow, moment, 0);
	add_branch(synth, moment, tid,
		   (struct transfer){.to = address, .flags = FLOW_BRANCH | FLOW_TRACE_BEGIN});
	flow->is_on = true;
}

static void attach_chain(struct synth *synth, const struct moment *moment,
			 const struct history *history, struct event *event)
{
	const struct code_reader *code = &moment->decoder->input.code;
	const struct process *process = code_reader_thread(code, event->tid)->process;
	size_t depth = history->calls.count, frames = MIN(depth + 1, synth->options.chain_size);
	uint64_t *chain = arena_alloc(&synth->storage, (frames + 2) * sizeof(*chain)), marker = 0;
	uint32_t count = 0;

	for (size_t i = 0; i < frames; i++) {
		uint64_t ip = i ? history->calls.items[depth - i].return_address : event->sample.ip;
		uint64_t wanted = code_is_in_kernel(code, process, ip) ? CHAIN_KERNEL : CHAIN_USER;

		if (marker == CHAIN_USER && wanted == CHAIN_KERNEL)
			break;
		if (marker != wanted)
			chain[count++] = htole64(marker = wanted);
		chain[count++] = htole64(ip);
	}
	event->sample.callchain = (struct words){(const uint8_t *)chain, count, false};
	event->sample.call_depth = (uint16_t)depth;
}

static void attach_branches(struct synth *synth, const struct history *history,
			    struct sample *sample)
{
	size_t count = MIN(history->branches.count, synth->options.history_size);
	struct branch *branches = arena_alloc(&synth->storage, count * sizeof(*branches));

	for (size_t i = 0; i < count; i++)
		branches[i] = history->branches.items[history->branches.count - 1 - i];
	sample->branches = branches;
	sample->branch_count = (uint32_t)count;
}

static void add_instruction(struct synth *synth, const struct moment *moment,
			    struct traced_thread *thread, int32_t tid, uint64_t ip)
{
	struct sample *sample = synth_add_sample(synth, SYNTH_INSTRUCTIONS, moment, tid, ip);

	if (sample) {
		sample->period = thread->unsampled;
		if (sample->has & SAMPLE_CALLCHAIN)
			attach_chain(synth, moment, &thread->history, vec_last(&synth->events));
		if (sample->has & SAMPLE_BRANCHES)
			attach_branches(synth, &thread->history, sample);
	}
	thread->unsampled = 0;
}

/* Drops the range's first instructions, and returns the address of the last of them. */
static uint64_t consume(struct trace_range *range, const struct buf *sizes, uint32_t count)
{
	uint64_t last = range->start + (uint64_t)(count - 1) * range->width;

	range->count -= count;
	range->start = last + range->width;
	for (; !range->width && count; count--) {
		last = range->start;
		range->start += (uint8_t)sizes->data[range->sizes_at++];
	}
	return last;
}

/* How many instructions the thread has to go, the one that is sampled included. */
static uint64_t until_sample(struct synth *synth, struct traced_thread *thread, uint64_t time)
{
	enum period_unit unit = synth->options.period_unit;
	uint64_t period = synth->options.period;

	if (unit == PERIOD_INSTRUCTIONS || (unit == PERIOD_OF_TRACE && time == TIME_UNKNOWN))
		return period - MIN(thread->unsampled, period - 1);
	synth->lacks_time |= time == TIME_UNKNOWN;
	if (time == TIME_UNKNOWN || time < thread->next_sample_time)
		return UINT64_MAX;
	thread->next_sample_time = time - time % period + MIN(period, ~time);
	return 1;
}

uint64_t synth_count_instruction(struct synth *synth, const struct moment *moment, int32_t tid)
{
	struct traced_thread *thread = find_thread(synth, moment, tid);
	bool is_sampled = until_sample(synth, thread, moment->time) == 1;
	uint64_t count = thread->unsampled + 1;

	thread->unsampled = is_sampled ? 0 : count;
	return is_sampled ? count : 0;
}

static bool sample_range(struct synth *synth, const struct moment *moment, struct trace_step *step)
{
	struct traced_thread *thread = find_thread(synth, moment, step->tid);
	struct trace_range *range = &step->range;

	for (int i = 0; range->count && i < SAMPLES_AT_ONCE; i++) {
		uint64_t count = until_sample(synth, thread, moment->time);

		thread->unsampled += MIN(count, range->count);
		if (count > range->count)
			return true;
		add_instruction(synth, moment, thread, step->tid,
				consume(range, &moment->decoder->sizes, (uint32_t)count));
	}
	return !range->count;
}

static bool take_range(struct synth *synth, struct flow *flow, const struct moment *moment,
		       struct trace_step *step)
{
	struct trace_range *range = &step->range;

	arrive(synth, flow, moment, step->tid, range->start);
	flow->tid = step->tid;
	if (synth->descs[SYNTH_INSTRUCTIONS] && !sample_range(synth, moment, step)) {
		flow->pending = (struct transfer){.return_address = range->start};
		return false;
	}
	flow->pending = (struct transfer){.from = range->end - range->last_size,
					  .return_address = range->end,
					  .flags = range->flags};
	return true;
}

static void take_exception(struct synth *synth, struct flow *flow, const struct moment *moment,
			   const struct trace_step *step)
{
	const struct trace_exception *exception = &step->exception;

	if (!flow->is_on)
		return;
	if (flow->pending.flags)
		arrive(synth, flow, moment, step->tid, exception->resumes_at);
	flow->pending = (struct transfer){.from = exception->from,
					  .return_address = exception->resumes_at,
					  .flags = exception->flags};
}

bool synth_take(struct synth *synth, struct flow *flow, const struct moment *moment,
		struct trace_step *step)
{
	if (!synth->options.wanted)
		return true;
	switch (step->kind) {
	case TRACE_RANGE:
		return take_range(synth, flow, moment, step);
	case TRACE_EXCEPTION:
		take_exception(synth, flow, moment, step);
		break;
	case TRACE_PAUSE:
		stop(synth, flow, moment, step->pause_target);
		break;
	case TRACE_LOSS:
		stop(synth, flow, moment, step->hole.was_reached ? step->hole.address : 0);
		break;
	case TRACE_OPERATION:
		synth_take_operation(synth, moment, step);
		break;
	}
	return true;
}

void synth_clear(struct synth *synth)
{
	synth->events.count = 0;
	if (synth->storage.blocks)
		arena_free(&synth->storage);
}

void synth_free(struct synth *synth)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&synth->threads, entry));) {
		struct traced_thread *thread = entry->value.pointer;

		history_free(&thread->history);
		free(thread);
	}
	map_free(&synth->threads);
	vec_free(&synth->events);
	arena_free(&synth->storage);
}
