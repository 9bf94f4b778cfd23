/* Which tasks are the target's, and what the recorder calls them. */
#pragma once

#include "record/bpf/kernel/types.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, uint32_t);
	__type(value, struct targets);
} targets SEC(".maps") __weak;

/* The recorder's pid namespace. */
extern uint64_t own_namespace;
extern uint32_t own_level;

extern uint32_t command_tid;

enum { PF_FORKNOEXEC = 0x40 };

/* Linux 6.1 allows no sum with a typed pointer and a variable, so this is a plain address. */
static inline struct upid *task_number_at(struct task_struct *task, uint32_t level)
{
	return (void *)((char *)BPF_CORE_READ(task, thread_pid) +
			bpf_core_field_offset(struct pid, numbers) +
			level * bpf_core_type_size(struct upid));
}

/*
 * 0 for a task that is outside that namespace, or has been reaped. The verifier need not know the
 * pointer's type.
 */
static inline uint32_t task_read_tid(struct task_struct *task)
{
	if (own_level && BPF_CORE_READ(task, thread_pid, level) < own_level)
		return 0;
	struct upid *number = task_number_at(task, own_level);

	return (uint64_t)BPF_CORE_READ(number, ns) == own_namespace ? BPF_CORE_READ(number, nr) : 0;
}

/* The same, and mostly faster, where it does. */
static inline uint32_t task_tid(struct task_struct *task)
{
	if (!task->thread_pid)
		return 0;
	return own_level ? task_read_tid(task) : task->pid;
}

static __always_inline uint32_t task_pid(struct task_struct *task)
{
	return own_level ? task_tid(task->group_leader) : task->tgid;
}

static inline uint64_t *target_word(uint32_t tid)
{
	struct targets *all = bpf_map_lookup_elem(&targets, &(uint32_t){0});

	return all ? &all->bits[tid / 64 % (MOST_TIDS / 64)] : NULL;
}

static inline bool tid_is_target(uint32_t tid)
{
	uint64_t *word = target_word(tid);

	return word && *word >> tid % 64 & 1;
}

/* Only where settings.filters_tasks. */
static inline bool task_is_target(struct task_struct *task)
{
	return tid_is_target(task_tid(task));
}

/* The command's own events would start inside its exec, before it is among the targets. */
static inline bool is_starting_command(struct task_struct *task)
{
	return command_tid && task_tid(task) == command_tid && !(task->flags & PF_FORKNOEXEC);
}

static inline bool task_has_perf_events(struct task_struct *task)
{
	if (bpf_core_field_exists(task->perf_event_ctxp))
		return BPF_CORE_READ(task, perf_event_ctxp);
	struct task_struct___6_1 *old = (void *)task;

	return BPF_CORE_READ(old, perf_event_ctxp[0]) || BPF_CORE_READ(old, perf_event_ctxp[1]);
}
