#include "record/perf/task_feed.h"

#include "record/perf/raw_record.h"

struct switch_ring {
	struct task_feed *feed;
	uint32_t cpu;
};

void task_feed_note_record(struct task_feed *feed, struct bytes record, uint32_t cpu, bool has_cpu)
{
	uint32_t type = header_of(record).type;

	if (type != PERF_RECORD_FORK && type != PERF_RECORD_COMM && type != PERF_RECORD_EXIT)
		return;
	struct task_head task = READ_AT(struct task_head, record.data);
	struct trailer trailer = trailer_of(record, 1 + has_cpu);
	uint32_t tid = type == PERF_RECORD_COMM ? task.parent_pid : task.tid;

	vec_push(&feed->steps, (struct task_step){type == PERF_RECORD_FORK   ? STEP_FORK
						  : type == PERF_RECORD_COMM ? STEP_RENAME
									     : STEP_EXIT,
						  task.pid, tid, cpu, trailer.time,
						  .is_own = trailer.tid == tid});
}

static enum task_step_kind kind_of_switch(struct perf_event_header header)
{
	if (header.type != PERF_RECORD_SWITCH)
		return STEP_LOSS;
	if (!(header.misc & PERF_RECORD_MISC_SWITCH_OUT))
		return STEP_SWITCH_IN;
	return header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STEP_PREEMPTION : STEP_SLEEP;
}

static void take_switch(void *context, struct bytes record)
{
	const struct switch_ring *ring = context;
	struct trailer trailer = trailer_of(record, 0);
	struct task_step step = {kind_of_switch(header_of(record)),
				 trailer.pid,
				 trailer.tid,
				 ring->cpu,
				 trailer.time,
				 .is_own = true};

	vec_push(&ring->feed->steps, step);
}

void task_feed_run(struct task_feed *feed, struct ring_set *rings, uint64_t until,
		   task_step_fn *take, void *context)
{
	SCOPED_VEC __typeof__(feed->steps) later = {0};
	struct record_ref ref;

	vec_each(cpu, &rings->cpus)
		if (cpu->switches.control)
			ring_drain(&cpu->switches, take_switch,
				   &(struct switch_ring){feed, cpu->cpu});
	vec_each(step, &feed->steps)
		vec_push(&feed->order.refs, ((struct record_ref){step->time, .record = step}));
	order_admit(&feed->order);
	while (order_pop(&feed->order, UINT64_MAX, &ref)) {
		if (ref.time <= until)
			take(context, ref.record);
		else
			vec_push(&later, *(const struct task_step *)ref.record);
	}
	feed->steps.count = 0;
	vec_each(step, &later)
		vec_push(&feed->steps, *step);
}

void task_feed_free(struct task_feed *feed)
{
	vec_free(&feed->steps);
	order_free(&feed->order);
}
