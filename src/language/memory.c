#include "language/memory.h"

#include <errno.h>

#include "base/proc.h"

size_t target_gather(struct target_memory *memory, const struct iovec *ranges, size_t count,
		     struct iovec to)
{
	/* Once it is gone, its id may be another process's. */
	while (!memory->is_gone) {
		int32_t tid = memory->heir ? memory->heir : memory->pid;
		ssize_t done = process_vm_readv(tid, &to, 1, ranges, count, 0);

		if (done >= 0)
			return (size_t)done;
		memory->is_refused |= errno == EPERM;
		if (errno != ESRCH)
			break;
		memory->heir = (int32_t)process_living_thread((uint32_t)memory->pid, (uint32_t)tid);
		memory->is_gone = !memory->heir;
	}
	return 0;
}

size_t target_read_some(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	struct iovec range = {(void *)(uintptr_t)address, size};

	return target_gather(memory, &range, 1, (struct iovec){to, size});
}
