/* The memory of a process that is running here. */
#pragma once

#include <sys/uio.h>

#include "base/common.h"

/* Returns how much of it could be copied. */
static inline size_t process_memory_read(int32_t pid, uint64_t address, void *to, size_t size)
{
	struct iovec here = {to, size}, there = {(void *)(uintptr_t)address, size};
	ssize_t done = process_vm_readv(pid, &here, 1, &there, 1, 0);

	return done < 0 ? 0 : (size_t)done;
}
