/*
 * Keeps the set of the target's threads. It is those that have inherited the side-band event,
 * without which their samples could not be named. A bit stays until its id is used again, so that
 * a task is sampled to the end of its exit.
 */
#include "record/bpf/kernel/tasks.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

const volatile struct settings settings = {0};

uint64_t own_namespace;
uint32_t own_level;
uint32_t command_tid; /* it joins the target at its exec */

static void set_target(uint32_t tid, bool is_target)
{
	uint64_t *word = target_word(tid), bit = UINT64_C(1) << tid % 64;

	if (!word || !tid || !(*word & bit) == !is_target)
		return;
	/* Only this call changes this bit, so adding it cannot carry. */
	__sync_fetch_and_add(word, is_target ? bit : -bit);
}

/* For tp_btf, libbpf would read all of the kernel's types. */
SEC("raw_tp/task_newtask")
int BPF_PROG(follow_fork, struct task_struct *child)
{
	set_target(task_read_tid(child),
		   task_is_target(bpf_get_current_task_btf()) && task_has_perf_events(child));
	return 0;
}

/* The kernel takes the events of a task that runs a set-uid program. */
SEC("raw_tp/sched_process_exec")
int BPF_PROG(follow_exec)
{
	struct task_struct *task = bpf_get_current_task_btf();
	uint32_t tid = task_tid(task);
	bool is_command = tid == command_tid;

	if (is_command)
		command_tid = 0;
	set_target(tid, (is_command || tid_is_target(tid)) && task_has_perf_events(task));
	return 0;
}

/* The recorder runs this itself, before all else. */
SEC("raw_tp")
int learn_namespace(void *context)
{
	struct task_struct *task = bpf_get_current_task_btf();

	(void)context;
	own_level = task->thread_pid->level;
	struct upid *number = task_number_at(task, own_level);

	own_namespace = (uint64_t)BPF_CORE_READ(number, ns);
	return 0;
}
