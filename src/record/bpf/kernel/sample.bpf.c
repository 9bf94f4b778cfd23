/* The programs that run at each sample. They return whether the kernel writes its own record. */
#include "record/bpf/kernel/output.h"
#include "record/bpf/kernel/sighting.h"
#include "record/bpf/kernel/tasks.h"

enum { DROP, KEEP };

enum {
	PERF_SAMPLE_PERIOD = 1 << 8,
	PERF_SAMPLE_STACK_USER = 1 << 13,
	REST_FACTOR = 3, /* long walks take a quarter of a CPU at most */
};

/*
 * Interrupts are off during a walk, and a long one may take more than a period. The thread's next
 * long ones are then passed over, and the first after the rest stands for them too. A short one
 * must not: it would take the time of a deep phase that ended during the rest.
 */
struct rest {
	uint64_t id, until, period;
	uint32_t pid;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct rest);
} rests SEC(".maps");

/* The context hides these fields from a load, but not from a copy. */
#define CONTEXT_FIELD(context, field) \
	BPF_CORE_READ((struct bpf_perf_event_data_kern *)(context), field)

static uint64_t id_of(struct perf_event *event)
{
	struct perf_event *parent = BPF_CORE_READ(event, parent);

	if (parent)
		event = parent;
	return BPF_CORE_READ(event, id);
}

static int put_sample(void *context, struct perf_event *event, struct walk *walk, uint64_t id,
		      uint64_t period)
{
	struct output_sample *head = WALK_HEAD(walk, struct output_sample);
	bool wants_copy =
		settings.keeps_copies ? walk->end == STACK_END_UNKNOWN : walk_leaves_to_copy(walk);

	if (walk->end != STACK_END_UNKNOWN) {
		uint64_t size = sizeof(*head) + walk_pack(walk);

		*head = (struct output_sample){OUTPUT_SAMPLE, walk->end, walk->sighting_words, id,
					       period};
		if ((wants_copy ? output_with_copy(context, head, size)
				: output(context, head, size)) &&
		    !settings.keeps_copies)
			return DROP;
	}
	/* The kernel's own record has no sighting, and may be bare; see own_attr(). */
	if (!walk->sighting_words &&
	    BPF_CORE_READ(event, attr.sample_type) & PERF_SAMPLE_STACK_USER)
		return KEEP;
	walk->length = 0;
	*head = (struct output_sample){OUTPUT_SAMPLE, STACK_END_UNKNOWN, walk->sighting_words, id,
				       period};
	return output_with_copy(context, head, sizeof(*head) + walk_pack(walk)) ? DROP : KEEP;
}

SEC("perf_event")
int filter_sample(struct bpf_perf_event_data *context)
{
	(void)context;
	return task_is_target(bpf_get_current_task_btf());
}

SEC("perf_event")
int unwind_sample(struct bpf_perf_event_data *context)
{
	uint64_t period = context->sample_period;
	struct task_struct *task = bpf_get_current_task_btf();
	struct perf_event *event = CONTEXT_FIELD(context, event);

	if (settings.filters_tasks && !task_is_target(task) && !BPF_CORE_READ(event, hw.target))
		return DROP;
	struct rest *rest = bpf_map_lookup_elem(&rests, &(uint32_t){0});
	struct walk *walk = rest ? walk_acquire() : NULL;

	if (!walk)
		return KEEP;
	uint64_t id = id_of(event);
	uint64_t start = rest->id == id && rest->pid == task->pid ? bpf_ktime_get_ns() : 0;

	walk->is_hurried = start && start < rest->until;
	walk->end = walk_run(walk, (uint64_t)CONTEXT_FIELD(context, regs));
	walk_sight(walk, false);
	bool was_long = walk_is_long(walk);

	if (was_long && start)
		period += rest->period;
	if (was_long && walk->is_hurried) {
		rest->period = period;
		walk_release(walk);
		return DROP;
	}
	int verdict = put_sample(context, event, walk, id, period);

	walk_release(walk);
	if (was_long && period > 1 && BPF_CORE_READ(event, attr.sample_type) & PERF_SAMPLE_PERIOD) {
		uint64_t now = bpf_ktime_get_ns();

		*rest = (struct rest){id, start ? now + REST_FACTOR * (now - start) : 0,
				      .pid = task->pid};
	}
	return verdict;
}
