/* Finds what the current task has mapped at an address, as it is at this moment. */
#pragma once

#include "record/bpf/kernel/types.h"

enum { MAPPINGS_KEPT = 8 };

/* The executable mappings that were found lately in one state of an address space. */
struct space {
	uint64_t stamp;
	uint64_t next; /* the one to replace */
	struct mapping mappings[MAPPINGS_KEPT];
};

static inline uint64_t mix(uint64_t digest, uint64_t value)
{
	digest = (digest ^ value) * UINT64_C(0x9e3779b97f4a7c15);
	return digest ^ digest >> 29;
}

/* Of one run of one program. */
static inline uint64_t process_digest(struct task_struct *task)
{
	struct task_struct *leader = task->group_leader;

	return mix(mix(mix(0, leader->start_time), task->self_exec_id), task->tgid);
}

/* It changes with each change of the task's mappings. 0 if this kernel does not count those. */
static inline uint64_t space_stamp(struct task_struct *task)
{
	struct mm_struct *mm = task->mm;
	struct mm_struct___6_4 *old = (void *)mm;

	if (bpf_core_field_exists(mm->mm_lock_seq))
		return mix(process_digest(task), mm->mm_lock_seq.sequence);
	if (bpf_core_field_exists(old->mm_lock_seq))
		return mix(process_digest(task), old->mm_lock_seq);
	return 0;
}

/*
 * Whether the current task has executable memory at `address`. It is then `search->found`. `space`
 * is emptied unless it has that stamp.
 */
int space_find(struct space *space, uint64_t stamp, struct mapping_search *search,
	       uint64_t address);
