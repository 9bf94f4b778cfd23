/* The instructions that a traced thread sees, as of the machine's present time. */
#pragma once

#include "machine/machine.h"

struct task_id {
	int32_t pid, tid;
};

struct code_reader {
	struct machine *machine;
	bool is_32_bit;      /* the kernel is */
	struct task_id task; /* whose trace it is, unless the trace names a thread itself */

	uint64_t cached_space, cached_address;
	struct bytes cached;
};

/* In all of these, `tid` is the thread that the trace names, or ID_UNKNOWN. */
struct thread *code_reader_thread(const struct code_reader *reader, int32_t tid);
struct code code_reader_find(const struct code_reader *reader, int32_t tid, uint64_t address);

/* The code from `address` on; empty if it cannot be had. */
struct bytes code_reader_read(struct code_reader *reader, int32_t tid, uint64_t address);

bool code_is_in_kernel(const struct code_reader *reader, const struct process *process,
		       uint64_t address);
