#include "record/perf/task_feed.h"

/* How a trailer starts, and all that a record of the switch rings ends in. */
struct trailer {
	uint32_t pid, tid;
	uint64_t time;
};

struct switch_ring {
	struct task_feed *feed;
	uint32_t cpu;
};

void task_feed_note_record(struct task_feed *feed, struct bytes record, uint32_t cpu, bool has_cpu)
{
	struct {
		struct perf_event_header header;
		uint32_t ids[3]; /* a comm has the tid second; the others, the parent's pid */
	} head;
	size_t after_time = (has_cpu ? 2 : 1) * sizeof(uint64_t);
	struct trailer trailer;

	memcpy(&head, record.data, sizeof(head));
	uint32_t type = head.header.type, tid = head.ids[type == PERF_RECORD_COMM ? 1 : 2];

	if (type != PERF_RECORD_FORK && type != PERF_RECORD_COMM && type != PERF_RECORD_EXIT)
		return;
	memcpy(&trailer, record.data + record.size - after_time - sizeof(trailer), sizeof(trailer));
	vec_push(&feed->steps, (struct task_step){type == PERF_RECORD_FORK   ? STEP_FORK
						  : type == PERF_RECORD_COMM ? STEP_RENAME
									     : STEP_EXIT,
						  head.ids[0], tid, cpu, trailer.time,
						  .is_own = trailer.tid == tid});
}

static enum task_step_kind kind_of_switch(uint16_t misc)
{
	if (!(misc & PERF_RECORD_MISC_SWITCH_OUT))
		return STEP_SWITCH_IN;
	return misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STEP_PREEMPTION : STEP_SLEEP;
}

static void take_switch(void *context, struct bytes record)
{
	const struct switch_ring *ring = context;
	struct perf_event_header header;
	struct trailer trailer;

	memcpy(&header, record.data, sizeof(header));
	memcpy(&trailer, record.data + record.size - sizeof(trailer), sizeof(trailer));
	vec_push(&ring->feed->steps,
		 (struct task_step){header.type == PERF_RECORD_SWITCH ? kind_of_switch(header.misc)
								      : STEP_LOSS,
				    trailer.pid, trailer.tid, ring->cpu, trailer.time,
				    .is_own = true});
}

void task_feed_run(struct task_feed *feed, struct ring_set *rings, uint64_t until,
		   task_step_fn *take, void *context)
{
	__typeof__(feed->steps) later = {0};
	struct record_ref ref;

	vec_each(cpu, &rings->cpus)
		if (cpu->switches.control)
			ring_drain(&cpu->switches, take_switch,
				   &(struct switch_ring){feed, cpu->cpu});
	vec_each(step, &feed->steps)
		vec_push(&feed->order.refs, ((struct record_ref){step->time, step}));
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
	vec_free(&later);
}

void task_feed_free(struct task_feed *feed)
{
	vec_free(&feed->steps);
	order_free(&feed->order);
}
