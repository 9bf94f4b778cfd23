/* The programs on the tracepoints of spans. They take the target's hits, and send what is wanted.
 */
#include "record/bpf/kernel/cgroups.h"
#include "record/bpf/kernel/output.h"
#include "record/bpf/kernel/sighting.h"
#include "record/bpf/kernel/span_pairing.h"
#include "record/bpf/kernel/tasks.h"

#define CHAIN_KERNEL ((uint64_t)-128)

enum {
	LET_OTHERS_SEE = 1, /* anything else would take the hit from all who trace this event */
	DEEPEST_CGROUP = 64,
};

const volatile struct span_settings span_settings = {0};

SPAN_ARRAY(span_works, struct span_work, 0);

__noinline int cgroup_is_target(uint64_t id)
{
	for (uint32_t i = 0; i < MOST_CGROUPS && i < span_settings.cgroup_count; i++)
		if (span_settings.cgroups[i] == id)
			return true;
	return false;
}

/* A task's own events would end with its exit, where its samples on a CPU go on. */
__noinline int span_is_of_target(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct span_control *control = ITEM(span_control, 0);

	if (!control || !control->is_on)
		return false;
	if (settings.filters_tasks)
		return (task_is_target(task) || is_starting_command(task)) &&
		       task_has_perf_events(task);
	if (!span_settings.cgroup_count)
		return true;
	struct cgroup_subsys_state *state = task_cgroup((void *)bpf_get_current_task());

	for (int i = 0; state && i < DEEPEST_CGROUP; i++) {
		if (cgroup_is_target(BPF_CORE_READ(state, cgroup, kn, id)))
			return true;
		state = BPF_CORE_READ(state, parent);
	}
	return false;
}

/* Fills in when and where the hit is, as the kernel would in a sample. */
__noinline int span_describe(struct span_work *work)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct task_struct *leader = task->group_leader;

	if (!work)
		return 0;
	work->hit.time = bpf_ktime_get_ns();
	work->hit.cpu = own_cpu();
	work->hit.pid = task->thread_pid ? task_tid(leader) : UINT32_MAX;
	work->hit.tid = task->thread_pid ? task_tid(task) : UINT32_MAX;
	/* The context has the registers' address in place of the common fields. */
	uint64_t *regs = rule_of(work)->is_syscall ? (uint64_t *)bpf_task_pt_regs(task)
						   : *(uint64_t **)work->hit.raw;

	if (span_settings.takes_stacks && !span_settings.is_raw)
		bpf_probe_read_kernel(&work->hit.ip, sizeof(work->hit.ip),
				      regs + settings.cpu.in_pt_regs.pc);
	*(uint64_t *)work->hit.raw = (uint64_t)task->pid << 32;
	if (span_settings.tells_cgroups) {
		struct cgroup_subsys_state *state = task_cgroup((void *)bpf_get_current_task());

		work->hit.cgroup = BPF_CORE_READ(state, cgroup, kn, id);
	}
	return 0;
}

static __always_inline void take_user_chain(struct span_work *work)
{
	struct walk *walk = walk_acquire();

	work->lacks_user_chain = true;
	if (!walk)
		return;
	walk->end = walk_run(walk, 0);
	walk_sight(walk, false);
	work->lacks_user_chain = walk->end == STACK_END_UNKNOWN;
	if (work->lacks_user_chain)
		walk->length = 0;
	uint64_t size = walk_pack(walk);

	bpf_probe_read_kernel(work->chain + at_most(work->hit.chain_words, KERNEL_CHAIN_WORDS),
			      size, walk->chain);
	work->hit.chain_words += size / 8;
	work->hit.stack_end = walk->end;
	work->hit.sighting_words = walk->sighting_words;
	walk_release(walk);
}

/* On a raw tracepoint the chain starts in this program, once or twice. A marker stands for none. */
__noinline int span_hide_own_frames(struct span_work *work)
{
	if (!work || work->hit.chain_words < 4)
		return 0;
	uint64_t *chain = work->chain;
	bool is_twice = chain[2] == chain[1];

	work->hit.ip = is_twice ? chain[3] : chain[2];
	chain[1] = CHAIN_KERNEL;
	if (is_twice)
		chain[2] = CHAIN_KERNEL;
	return 0;
}

/* The sample of a system call's event is one of the user's code. */
static __always_inline void take_stack(void *context, struct span_work *work, bool unwinds)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (span_settings.takes_kernel_chains && !rule_of(work)->is_syscall) {
		long size =
			bpf_get_stack(context, work->chain + 1, 8 * (KERNEL_CHAIN_WORDS - 1), 0);

		work->chain[0] = CHAIN_KERNEL;
		work->hit.chain_words = size > 0 ? 1 + (uint64_t)size / 8 : 0;
		if (span_settings.is_raw)
			span_hide_own_frames(work);
	}
	if (unwinds && task->mm)
		take_user_chain(work);
}

static __always_inline void send_finished(void *context, struct span_work *work)
{
	if (work->finished_size &&
	    !output(context, &work->finished,
		    sizeof(work->finished) + at_most(work->finished_size, FINISHED_BYTES)))
		COUNT_LOSS(missed);
	work->finished_size = 0;
}

static __always_inline void send_hit(void *context, struct span_work *work)
{
	uint64_t words = at_most(work->hit.chain_words, KERNEL_CHAIN_WORDS + MOST_CHAIN_WORDS);

	if (words)
		work->hit.raw_size = HIT_RAW_BYTES;
	uint64_t size = sizeof(work->alone) + HIT_HEAD_BYTES +
			at_most(work->hit.raw_size, HIT_RAW_BYTES) + 8 * words;

	work->alone = (struct output_span){OUTPUT_SPAN, .has_hit = true};
	if (!(work->lacks_user_chain ? output_with_copy(context, &work->alone, size)
				     : output(context, &work->alone, size)))
		COUNT_LOSS(missed);
}

__noinline int span_start(struct span_work *work)
{
	if (!work)
		return 0;
	work->sends_hit = work->begins = work->lacks_user_chain = false;
	work->hit.ip = work->hit.chain_words = work->hit.parts = work->hit.stack_end = 0;
	work->hit.sighting_words = 0;
	span_describe(work);
	if (rule_of(work)->ends)
		span_end(work);
	else if (!rule_of(work)->begins)
		span_note(work);
	return 0;
}

/* NULL if the hit is not the target's, or has interrupted another. */
static __always_inline struct span_work *start_work(uint64_t rule)
{
	if (!span_is_of_target())
		return NULL;
	struct span_work *work = ITEM(span_works, own_cpu());

	if (!work || work->is_busy) {
		COUNT_LOSS(nested);
		return NULL;
	}
	work->is_busy = true;
	barrier();
	work->hit.rule = rule;
	work->hit.raw_size = rule_of(work)->raw_size;
	return work;
}

static __always_inline void pair(void *context, struct span_work *work, bool unwinds)
{
	span_start(work);
	send_finished(context, work);
	if (rule_of(work)->begins) {
		span_prepare_begin(work);
		send_finished(context, work);
	}
	if ((work->begins || work->sends_hit) && rule_of(work)->needs_stack)
		take_stack(context, work, unwinds);
	if (work->begins)
		span_begin(work);
	if (work->sends_hit)
		send_hit(context, work);
	barrier();
	work->is_busy = false;
}

static __always_inline int pair_event(void *context, bool unwinds)
{
	struct span_work *work = start_work(bpf_get_attach_cookie(context));

	if (work) {
		bpf_probe_read_kernel(work->hit.raw, at_most(work->hit.raw_size, HIT_RAW_BYTES),
				      context);
		pair(context, work, unwinds);
	}
	return LET_OTHERS_SEE;
}

SEC("tracepoint")
int pair_hit(void *context)
{
	return pair_event(context, false);
}

SEC("tracepoint")
int pair_and_unwind(void *context)
{
	return pair_event(context, true);
}

static __always_inline void write_field(struct span_work *work,
					const volatile struct hit_field *field, uint64_t value)
{
	bpf_probe_read_kernel((uint8_t *)&work->hit + field->offset,
			      at_most(8 - field->unused_bits / 8U, 8), &value);
}

static __always_inline int pair_call(struct bpf_raw_tracepoint_args *context, uint32_t rule)
{
	struct span_work *work = start_work(rule);

	if (work) {
		write_field(work, &span_settings.rules[rule].arguments[0], context->args[0]);
		write_field(work, &span_settings.rules[rule].arguments[1], context->args[1]);
		pair(context, work, false);
	}
	return 0;
}

/* Before Linux 6.10 a raw tracepoint has no cookie that could name the rule. */
SEC("raw_tp")
int pair_first_raw(struct bpf_raw_tracepoint_args *context)
{
	return pair_call(context, 0);
}

SEC("raw_tp")
int pair_second_raw(struct bpf_raw_tracepoint_args *context)
{
	return pair_call(context, 1);
}
