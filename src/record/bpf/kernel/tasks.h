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

/* 0 for a task that is outside that namespace, or has been reaped. */
static inline uint32_t task_tid(struct task_struct *task)
{
	struct pid *pid = task->thread_pid;
	struct upid number = {0};

	if (!own_level)
		return pid ? task->pid : 0;
	if (!pid || pid->level < own_level)
		return 0;
	bpf_probe_read_kernel(&number, sizeof(number),
			      (char *)pid + bpf_core_field_offset(struct pid, numbers) +
				      own_level * sizeof(number));
	return ((uint64_t *)&number)[1] == own_namespace ? *(uint32_t *)&number : 0;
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
