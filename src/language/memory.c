#include "language/memory.h"

#include <errno.h>

#include "base/proc.h"

size_t target_read_some(struct target_memory *memory, uint64_t address, void *to, size_t size)
{
	/* Its id may be another process's by now. */
	if (memory->is_gone)
		return 0;
	errno = 0;
	size_t done = process_memory_read(memory->pid, address, to, size);

	memory->is_refused |= errno == EPERM;
	memory->is_gone |= errno == ESRCH;
	return done;
}
