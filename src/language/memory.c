#include "language/memory.h"

#include <errno.h>

size_t target_gather(struct target_memory *memory, const struct iovec *ranges, size_t count,
		     struct iovec to)
{
	/* Its id may be another process's by now. */
	if (memory->is_gone)
		return 0;
	ssize_t done = process_vm_readv(memory->pid, &to, 1, ranges, count, 0);

	if (done >= 0)
		return (size_t)done;
	memory->is_refused |= errno == EPERM;
	memory->is_gone |= errno == ESRCH;
	return 0;
}

size_t target_read_some(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	struct iovec range = {(void *)(uintptr_t)address, size};

	return target_gather(memory, &range, 1, (struct iovec){to, size});
}
