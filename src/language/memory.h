/* Reads the memory of a running process, which is never stopped or written to. */
#pragma once

#include <sys/uio.h>

#include "base/common.h"

struct target_memory {
	int32_t pid;
	int32_t heir;    /* the thread to read through once the main one has ended; else 0 */
	bool is_refused; /* a read was not permitted */
	bool is_gone;    /* the process has ended */
};

/* Returns how many bytes came before the first page that cannot be read. */
size_t target_read_some(struct target_memory *memory, uint64_t address, void *to, size_t size);

/* The same for up to IOV_MAX ranges in one system call. They are put one after the other. */
size_t target_gather(struct target_memory *memory, const struct iovec *ranges, size_t count,
		     struct iovec to);

static inline bool target_read(struct target_memory *memory, uint64_t address, void *to,
			       size_t size)
{
	return target_read_some(memory, address, to, size) == size;
}

/* 0 if it cannot be read. */
static inline uint64_t target_word(struct target_memory *memory, uint64_t address)
{
	uint64_t word;

	return target_read(memory, address, &word, sizeof(word)) ? word : 0;
}
